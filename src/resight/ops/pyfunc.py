"""The script that MLflow stores with each model: pairs of photo paths in, verdicts out.

It outlives this release, so it uses only resight's public names and `resight.batch`.
"""

import sys
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel


class PairVerifier(PythonModel):
    """A verifier behind MLflow's interface for models."""

    def load_context(self, context: Any) -> None:
        """Open the verifier file that is stored with the model."""
        # The model's copy of resight can only score. It goes last on the path, so that an installed resight wins.
        # MLflow's own `code_paths` would put it first, for the rest of the process.
        if context.artifacts["package"] not in sys.path:
            sys.path.append(context.artifacts["package"])
        from resight import Verifier

        self.verifier = Verifier.load(context.artifacts["verifier"])
        if hashes := context.model_config["trusted"]:  # of the feature files that this model was built to run
            self.verifier = self.verifier.trusting(*hashes)
        self.outputs = context.model_config["outputs"]

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        """Return a verdict for each row of photo paths `a` and `b`, with optional JSON in `meta_a` and `meta_b`."""
        from resight.batch import score_rows

        return pd.DataFrame(score_rows(self.verifier, model_input)[self.outputs])


set_model(PairVerifier())
