# Two random forests, for match state and for photobombs.
kind: forest
dimensions: null  # prune the match-state forest to so many features; null keeps all

# The settings of scikit-learn's RandomForestClassifier.
n_estimators: 96
min_samples_leaf: 5
criterion: entropy
max_depth: null
max_features: sqrt
max_leaf_nodes: null
min_samples_split: 2
min_weight_fraction_leaf: 0.0
min_impurity_decrease: 0.0
ccp_alpha: 0.0
bootstrap: true
max_samples: null
class_weight: null  # balanced, balanced_subsample, or by name, as in {positive: 3, photobomb: 2}
