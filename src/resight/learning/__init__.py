"""Labels, folds, sampling, forests, calibration and the error budget."""
