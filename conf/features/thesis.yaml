# The features of Crall's thesis: metadata, and statistics of the keypoint correspondences.
kind: thesis
ratio_thresholds: [0.85, 1.0]  # of the ratio test; each adds 61 features to the 9 from metadata
pose: box  # box, body (cut out of a plain backdrop), straight (and straightened), or auto to choose
orientation: auto  # upright, tilted (within 15 degrees), either_end, any, or auto to choose from the training pairs
chip_size: 450  # a chip's area in pixels is the square of this
keypoints: 1500  # the most per chip
background: true  # leave out the scenery that a station's other frames show: see docs/scenery.md
files: []  # Python files with features of your own, such as [spots.py]: see docs/own-features.md
columns: []  # columns of your table to compare, such as [length, sex] or [site:category]
