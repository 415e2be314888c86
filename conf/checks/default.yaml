# Limits for the suites in data_checks/.
min_pairs: 12  # real pairs
min_class_share: 0.01  # of positives, and of negatives, among real pairs
max_nan_metadata: 1.0  # tables with no GPS, time, viewpoint or quality are normal
max_nan_statistics: 0.995  # these are NaN for a pair with no correspondences
