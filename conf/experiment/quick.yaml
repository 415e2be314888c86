# @package _global_
# A first look at new photos: coarser, and quicker.
features:
  keypoints: 600
model:
  n_estimators: 64
report:
  queries: 0
