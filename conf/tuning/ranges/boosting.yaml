# What tuning=optuna tries for model=boosting, in the syntax of Hydra's sweeps. Add any model setting, or turn one off with null.
learning_rate: tag(log, interval(0.02, 0.2))
max_leaf_nodes: tag(log, int(interval(3, 31)))
min_samples_leaf: tag(log, int(interval(5, 60)))
l2_regularization: tag(log, interval(0.1, 30))
max_features: tag(log, interval(0.03, 0.5))
