"""The code that MLflow stores with each model: pairs of photo paths in, verdicts out."""

from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

from resight.verifier import Verifier, as_annotation


class PairVerifier(PythonModel):
    def load_context(self, context: Any) -> None:
        self.verifier, self.outputs = Verifier.load(context.artifacts["verifier"]), context.model_config["outputs"]

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        pairs = [(as_annotation(a), as_annotation(b)) for a, b in zip(model_input["a"], model_input["b"], strict=True)]
        return pd.DataFrame(self.verifier.judge(pairs)[self.outputs])


set_model(PairVerifier())
