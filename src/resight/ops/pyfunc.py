"""The code that MLflow stores with each model: pairs of photo paths in, verdicts out."""

import json
from typing import Any

import pandas as pd
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

from resight.data.annotation import Annotation
from resight.data.cells import as_text
from resight.data.formats.tables import our_columns
from resight.verifier import Verifier, as_annotation


class PairVerifier(PythonModel):
    def load_context(self, context: Any) -> None:
        self.verifier, self.outputs = Verifier.load(context.artifacts["verifier"]), context.model_config["outputs"]

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> pd.DataFrame:
        def annotation(row: dict[Any, Any], side: str) -> Annotation:
            return as_annotation(
                our_columns(json.loads(as_text(row.get(f"meta_{side}")) or "{}")) | {"path": row[side]}
            )

        pairs = [(annotation(row, "a"), annotation(row, "b")) for row in model_input.to_dict("records")]
        return pd.DataFrame(self.verifier.judge(pairs)[self.outputs])


set_model(PairVerifier())
