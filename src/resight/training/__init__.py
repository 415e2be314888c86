"""From an annotation table to a model. `ops.training` runs these steps in order, and records them in MLflow.

1. `labels` says who is who, and `split` puts the animals in folds and draws the evaluation pairs.
   Where labels are too few, `provisional` first finds the animals from the photos (`provisional_animals`).
2. `pose` chooses how chips are posed, and `feature_sets` lets each feature group learn, once per fold.
   The alignment group learns a pattern model, in `pattern_models`, `pattern_samples` and `pattern_encoder`.
3. `pair_table` computes the features of the evaluation pairs, a ranked `sampling` and `synthetic` examples.
4. `cross_validation` predicts each fold with forests from the others (`fitting`), which are random or boosted
   (`learners`). `selection` chooses among settings.
5. `thresholds` calibrates those predictions, and sets thresholds that keep the error `budget`.
   Where the labels cannot prove that, `decoys` estimates it.
6. `cascade` fits the cheap stages and their gate (`boats`), and `final_model` puts the model together.
   `linking` fits its thresholds for a catalogue on held-out `shortlists`, and `familiarity` and `sides` fit what its
   guards know.

`table_summary` and `table_warnings` describe a table before any of this, for `resight check`.
"""
