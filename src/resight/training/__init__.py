"""From a labelled table to a model: folds, pairs, cross-validation and thresholds."""
