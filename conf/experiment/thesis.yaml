# @package _global_
# The settings of Crall's thesis.
features:
  kind: thesis
  pose: box
  ratio_thresholds: [0.625, 0.8]
  orientation: tilted
  chip_size: 450
sampling:
  reuse: false
model:
  n_estimators: 256
  min_samples_leaf: 5
  criterion: entropy
