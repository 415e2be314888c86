# Optuna's TPE sampler searches the ranges. Each fold is scored with the settings that a search of the other folds chose.
defaults:
  - _self_
  - ranges: ${model}  # the ranges of the chosen learner's settings

kind: optuna
n_trials: 12
n_startup_trials: 6  # drawn at random; later trials go where earlier ones scored well
ratio_thresholds: [[0.85, 1.0], [0.625, 0.8]]  # the options; keep them few, as each computes every pair's keypoint features
