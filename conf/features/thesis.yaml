kind: thesis
ratio_thresholds: [0.85, 1.0]  # 61 features each, after 9 from metadata
pose: box  # box, body (cut out of a plain backdrop), straight (and straightened), or auto to choose
orientation: auto  # upright, tilted (within 15 degrees), either_end, any, or auto to choose from the training pairs
chip_size: 450  # a chip's area is this squared
keypoints: 1500
