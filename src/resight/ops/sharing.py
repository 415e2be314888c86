"""Finding the animals that two catalogues share, for `resight search` between catalogues. Neither is changed."""

from dataclasses import replace

import pandas as pd

from resight.catalogue.image_ids import image_id_of
from resight.catalogue.looking_again import best_photos
from resight.catalogue.state import State
from resight.data.reading import Dataset
from resight.model.linking import EVEN_ODDS
from resight.verifier import Verifier

COLUMNS = ["individual", "rank", "identity", "score", "query", "image_id"]


def queries_of(state: State, dataset: Dataset) -> Dataset:
    """The dataset of a catalogue, with only the best photos of each side of its individuals."""
    individuals = [animal for animal in state.animals if animal.names]
    best = {image_id_of(state, photo.id) for animal in individuals for photo in best_photos(animal.entries.values())}
    table = dataset.table[dataset.table["image_id"].isin(best)]
    return replace(dataset, table=table.assign(encounter=None))  # two parks may both have a `visit1`


def by_individual(
    found: pd.DataFrame, queries: Dataset, database: Dataset, top: int, verifier: Verifier | None
) -> pd.DataFrame:
    """Return a row for each two individuals, with their best pair of photos, from a search's rows for photos.

    `individual` is the name in the queries' catalogue, and `identity` that in the other. With a verifier, only likely
    matches are listed, and `decision` says whether each is sure.
    """
    names = dict(zip(queries.table["image_id"], queries.table["identity"], strict=True))
    rows = found.assign(individual=found["query"].map(names)).dropna(subset="identity")
    rows = rows.sort_values("score", ascending=False, kind="stable").drop_duplicates(["individual", "identity"])
    rows = rows.assign(rank=rows.groupby("individual").cumcount() + 1).query("rank <= @top")[COLUMNS]
    if verifier is None:
        return rows.reset_index(drop=True)
    likely = rows[rows["score"] > EVEN_ODDS].reset_index(drop=True)
    pairs = [(queries.annotations[a], database.annotations[b]) for a, b in likely[["query", "image_id"]].to_numpy()]
    return likely.join(verifier.verify_pairs(pairs)[["decision", "reason"]])
