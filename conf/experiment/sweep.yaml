# @package _global_
# Twelve runs over the three settings that the thesis tunes.
hydra:
  sweeper:
    params:
      features.ratio_thresholds: "[0.625,0.8],[0.85,1.0]"
      model.n_estimators: 64,256
      model.min_samples_leaf: 1,5,15
