# Gradient-boosted trees, for match state and for photobombs.
kind: boosting
dimensions: null  # prune the match-state model to so many features; null keeps all

# The settings of scikit-learn's HistGradientBoostingClassifier. It never stops early: see docs/learners.md.
max_iter: 100  # rounds; model.n_estimators sets this too
learning_rate: 0.05
max_leaf_nodes: 16
max_depth: null
min_samples_leaf: 20
l2_regularization: 10.0
max_features: 0.2
max_bins: 63
interaction_cst: null  # pairwise or no_interactions
class_weight: null  # balanced, or by name, as in {positive: 3, photobomb: 2}
