# What tuning=optuna tries for model=forest, in the syntax of Hydra's sweeps. Add any model setting, or turn one off with null.
min_samples_leaf: tag(log, int(interval(1, 30)))
max_features: tag(log, interval(0.02, 0.25))  # the time to fit grows with it
criterion: choice(entropy, gini)
