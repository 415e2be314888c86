# The two random forests, for match state and for photobombs. The first three settings are those of scikit-learn.
n_estimators: 256
min_samples_leaf: 5
criterion: entropy
dimensions: null  # prune the match-state forest to so many features; null keeps all
