"""From two annotations to a named feature vector: the "features" step of verifying and of training.

`feature_set.compute_features` is the one way in. A feature vector is made of feature groups, each of which is one
module behind the protocol in `group`: `metadata`, `keypoints`, `alignment` and `deep`. The package `matching` finds
the correspondences that they measure, and `stages` has the cascade's cheaper features.
Two more groups are the user's own: `columns` compares columns of their table, and `feature_file` wraps a Python file of
theirs, which `file_reading` checks and `source` runs if it is trusted.

To add a feature group to the package, write a module with a `FeatureGroup` subclass, list it in
`feature_set.GROUP_TYPES` so that it can be stored, and put it in a model in `ops.experiment.feature_groups`.
"""
