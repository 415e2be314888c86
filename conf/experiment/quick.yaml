# @package _global_
# A quick first run on new photos, with fewer keypoints and trees.
features:
  keypoints: 600
model:
  n_estimators: 48
report:
  queries: 0
