# Tries every combination. Each fold is scored with the settings that the other folds chose.
kind: grid
ratio_thresholds: [[0.625, 0.8], [0.85, 1.0]]
n_estimators: [64, 256]
min_samples_leaf: [1, 5, 15]
