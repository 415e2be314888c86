"""Labelled pairs for training and evaluation, from pair files and from the folders of a service's feedback."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from resight.data.faults import log_notes
from resight.data.pairs import COLUMNS
from resight.data.reading import Dataset, read_data
from resight.data.sheets import squash
from resight.runtime.cache import digest
from resight.runtime.errors import InputError
from resight.web.feedback.store import FeedbackStore


def with_labelled_pairs(dataset: Dataset, sources: Sequence[Path | pd.DataFrame]) -> tuple[Dataset, list[pd.DataFrame]]:
    """Return the dataset with the photos that any feedback brings, and the pairs of each source."""
    all_pairs = []
    for source in sources:
        if isinstance(source, Path) and source.is_dir():
            dataset, pairs = _with_feedback(dataset, FeedbackStore(source))
        else:
            pairs = dataset.pairs(source, labelled=True)
        all_pairs.append(pairs)
    return dataset, all_pairs


def _with_feedback(dataset: Dataset, store: FeedbackStore) -> tuple[Dataset, pd.DataFrame]:
    """The dataset with the photos of the store's labelled pairs, and those pairs.

    A photo and box that the dataset has already keep their row, and so their identity and their fold. A pair is left
    out if a photo of it cannot be read, or if it is of one annotation twice.
    """
    labelled = store.labelled()
    if not labelled:
        raise InputError(f"No pair in {store.folder} has a label yet. Run `resight review --feedback` on it.")
    rows = {_id_of(row): row for pair in labelled for row in pair.rows}
    headers = {squash(column): column for column in dataset.table.columns}
    frame = pd.DataFrame([row | {"image_id": image_id} for image_id, row in rows.items()], dtype=object)
    frame = frame.rename(columns=lambda column: headers.get(squash(column), column))
    kept = read_data(frame, skip_bad=True).report_or_raise()

    id_by_key = {annotation.key: image_id for image_id, annotation in dataset.annotations.items()}
    ids = {
        image_id: id_by_key.setdefault(annotation.key, image_id) for image_id, annotation in kept.annotations.items()
    }
    new_rows = kept.table[kept.table["image_id"].isin(ids.values())]
    table = pd.concat([dataset.table.astype(object), new_rows.astype(object)], ignore_index=True)

    answers = [(*(ids.get(_id_of(row)) for row in pair.rows), pair.label, pair.photobomb) for pair in labelled]
    pairs = pd.DataFrame(answers, columns=COLUMNS, dtype=object).dropna(subset=["a", "b"]).query("a != b")
    log_notes([f"{store.folder} gives {len(pairs):,} labelled pair(s), and {len(new_rows):,} new annotation(s)."])
    merged = replace(dataset, table=table.where(table.notna(), None), listed=dataset.listed | set(ids), known=None)
    return merged, pairs.reset_index(drop=True)


def _id_of(row: dict[str, str]) -> str:
    return f"feedback {digest(json.dumps(row | {'path': Path(row['path']).name}))[:12]}"
