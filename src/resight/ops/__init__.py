"""The train journey, from a user's settings to a registered model, and the ways in which a model is shipped.

Only this package uses Hydra, MLflow, Great Expectations and BentoML. The layers below it take plain data.

- The run: `launching` turns the arguments of `train` into the job of `training_job`, and has its data read. `training`
  lists the other steps of the journey. `experiment` cross-validates one config, `tuning` tries several,
  and `run_artifacts` records what they found. `optuna_study` proposes trials from the `ranges` of a search.
- Settings (Hydra): `composition` turns files and overrides into the `Config` of `config`. `hydra_state` isolates it.
  `requested` gathers the settings of one call of `train`, and shows them.
- Data checks (Great Expectations): `checks` validates the pair table, and `drift` a log of the service. Both go
  through `validation`, which runs a suite unless its outcome is cached.
- Tracking (MLflow): `store` finds the database, `tracking` writes a run, and `model_entries` says what is shown for
  each model. `lineage` describes the run's data, `links` leads to its pages, and `comparing` records `resight compare`.
- The registry (MLflow): `registry` adds versions, `champion` decides which is the default, `model_versions` reads and
  writes MLflow's entries, and `registry_lock` admits one writer. `references` finds the version that a name stands
  for, and `loading` opens it or a file.
- Shipping: `packaging` gathers the code and libraries that travel with a model. `exporting` writes an MLflow model
  around the script `pyfunc`, and `bento` builds the Bento. `servers` runs a server, and `following` gives the service
  each new champion.
- Commands that load a model by name, and so cannot lie lower: `verifying`, `evaluating` and `serving`.
"""

import os

#: The frameworks read these when they are imported, and would otherwise report usage and print their progress.
_ENVIRONMENT_DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "BENTOML_DO_NOT_TRACK": "true",
    "GX_ANALYTICS_ENABLED": "false",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3",  # the default waits four minutes for a server that is down
    "MLFLOW_LOGGING_LEVEL": "ERROR",
}

for _name, _value in _ENVIRONMENT_DEFAULTS.items():
    os.environ.setdefault(_name, _value)
