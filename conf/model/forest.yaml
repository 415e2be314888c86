n_estimators: 256
min_samples_leaf: 5
criterion: entropy
