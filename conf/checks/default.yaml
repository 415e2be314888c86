# Limits for the suites in data_checks/.
min_pairs: 9  # the fewest real pairs to train on; synthetic ones do not count
min_class_share: 0.0005  # the least share of positives, and of negatives, among real pairs; low, as most animals may be seen once
max_nan_metadata: 1.0  # off, since tables with no GPS, time, viewpoint or quality are normal; lower it to demand them
max_nan_metadata_gap: 0.5  # how far the missing rates of positives and negatives may differ; gaps by whole animals give up to 0.25
max_nan_statistics: 0.995  # the share of pairs that may have no correspondences, and so no statistics of them
