"""How good a model is, and why it said what it said. Nothing here changes a model.

- The report of a training run: `report` gathers `metrics` (with `intervals`), `analyses`, `boolean_forms`, `timings`,
  `suspects`, `galleries` and `figures`. `advice` says what to do next, and `caveats` what to beware of.
- Stored models on other data: `comparison` for `resight evaluate`, `gain` for the champion rule, and `ranges` for
  `resight drift`. They rest on the `training_record` that each model keeps, with a `perceptual_hash` of each photo.
- The data itself: `table_check` for `resight check`, and `missing_metadata` for one of training's data checks.
- Ranking methods against each other, for `resight compare`: `matcher_comparison`.
- Pictures for a person: the `evidence` for one verdict, and a `preview` of how photos are prepared.

`pages` fills in the HTML templates for all of these.
"""
