# One option per group. Override anything on the command line: resight train model.n_estimators=64
defaults:
  - _self_
  - data: default
  - features: full
  - sampling: default
  - tuning: none  # before model, as Hydra reads this list from the end and tuning=optuna looks at the model
  - model: forest
  - budget: default
  - cascade: default
  - report: default
  - checks: default
  - compute: local
  - like: null  # --like puts the settings of a stored model here
  - user: null  # --config puts your own file here
  - experiment: null

seed: 0  # seeds the training sample and the forests; folds and evaluation pairs never change with it
