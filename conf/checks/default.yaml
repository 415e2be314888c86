# Limits for the suites in data_checks/.
min_pairs: 9  # real pairs
min_class_share: 0.0005  # of positives, and of negatives, among real pairs; most animals may be seen once
max_nan_metadata: 1.0  # off, since tables with no GPS, time, viewpoint or quality are normal; lower it to demand them
max_nan_metadata_gap: 0.5  # between the missing rates of positives and negatives; gaps by whole animals give up to 0.25
max_nan_statistics: 0.995  # these are NaN for a pair with no correspondences
