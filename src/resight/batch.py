"""What the script that is stored with each MLflow model calls.

Stored scripts never change, and run on whichever release is installed. So this module keeps its name, and
`score_rows` its name and arguments.
"""

import json
from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from resight.data.annotation import Annotation
from resight.data.cells import as_text
from resight.data.formats.tables import our_columns
from resight.verifier import Verifier, as_annotation


def score_rows(verifier: Verifier, rows: pd.DataFrame) -> pd.DataFrame:
    """The fields of a verdict for each row.

    A row has the photo paths `a` and `b`, and may have JSON objects of annotation columns in `meta_a` and `meta_b`.
    """
    pairs = [(_annotation(row, "a"), _annotation(row, "b")) for row in rows.to_dict("records")]
    return verifier.verify_pairs(pairs)


def _annotation(row: Mapping[Hashable, Any], side: str) -> Annotation:
    """The annotation of side `a` or `b` of a row."""
    metadata = json.loads(as_text(row.get(f"meta_{side}")) or "{}")
    return as_annotation(our_columns(metadata) | {"path": row[side]})
