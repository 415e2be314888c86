"""The study of Matthé et al. (2017) on a user's photos: how far down each matcher ranks the known matches."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from resight.data.sheets import write_sheet
from resight.data.table import annotations_of, image_ids
from resight.evaluation import figures
from resight.retrieval.scoring import Matcher, Search
from resight.runtime.arrays import Floats, Indices, Mask
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole
from resight.training.labels import ENCOUNTER_GAP, gather

RESAMPLES = 50
MATCHES = (1, 3)  # matching photos in the database
FALSE_REJECTIONS = 0.05
SECONDS_PER_LOOK = 3
PLOTTED_RANKS = 100


@dataclass(frozen=True)
class MatcherComparison:
    curves: pd.DataFrame  # matcher, size, matches, rank, cdf, false_rejection_rate
    summary: pd.DataFrame  # a row per matcher on the whole database, the recommended one first
    photos: int
    queries: int

    def facts(self) -> dict[str, Any]:
        matchers = self.summary.astype(object).where(self.summary.notna(), None).to_dict("records")
        return {"photos": self.photos, "queries": self.queries, "recommended": matchers[0], "matchers": matchers}

    def write(self, folder: Path) -> None:
        write_sheet(self.summary, folder / "matchers.csv")
        write_sheet(self.curves, folder / "rank_curves.csv")
        by_count = list(self.curves.groupby("matches"))
        write_whole(folder / "rank_cdf.png", figures.panels(figures.rank_cdf, by_count, height=4.2))
        write_whole(folder / "database_size.png", figures.panels(figures.rejections_by_size, by_count, height=4.2))


def compare_matchers(table: pd.DataFrame, matchers: Mapping[str, Matcher], queries: int) -> MatcherComparison:
    rng = np.random.default_rng(0)
    search, truth = plan_search(table, queries, rng)
    photos, curves, summary = len(search.database), [], []
    sizes = sorted({max(photos // share, max(MATCHES) + 1) for share in (8, 4, 2)} | {photos})
    for name, matcher in matchers.items():
        logging.getLogger("resight").info("Ranking with %s", name)
        start = time.monotonic()
        scores = matcher(search)
        seconds, whole = time.monotonic() - start, {}
        for count in MATCHES:
            beaten, rivals = _beaten(scores, truth, search.allowed & ~truth, count)
            for size in sizes if len(beaten) else ():
                cdf = whole[count] = rank_cdf(beaten, rivals, size - count, np.random.default_rng(size))
                ranks = np.arange(1, min(PLOTTED_RANKS, len(cdf)) + 1)
                curve = {"matcher": name, "size": size, "matches": count, "rank": ranks, "cdf": cdf[ranks - 1]}
                curves.append(pd.DataFrame(curve | {"false_rejection_rate": 1 - cdf[ranks - 1]}))
        review = int(np.argmax(whole[1] >= 1 - FALSE_REJECTIONS - 1e-9)) + 1
        summary.append(
            {
                "matcher": name,
                "top1": whole[1][0],
                "top10": whole[1][:10][-1],
                "top1_of_three": whole[3][0] if 3 in whole else np.nan,
                "ranks_to_review": review,
                "review_hours": review * photos * SECONDS_PER_LOOK / 3600,
                "seconds": seconds,
            }
        )
    # Not by the ranks to review: on hard photos every matcher needs nearly all, and chance would pick the winner.
    best_first = pd.DataFrame(summary).sort_values(["top10", "top1"], ascending=False, kind="stable")
    return MatcherComparison(pd.concat(curves), best_first, photos, len(search.queries))


def plan_search(table: pd.DataFrame, queries: int, rng: Generator) -> tuple[Search, Mask]:
    """Queries with a known recapture, each allowed other animals, unnamed photos and up to three true matches."""
    population = gather(table, None, ENCOUNTER_GAP)
    named, everyone = set(population.ids), np.arange(len(population.ids))
    rows = zip(image_ids(table), annotations_of(table), strict=True)
    database = [*population.annotations, *(annotation for name, annotation in rows if name not in named)]
    photos = pd.factorize(np.array([each.photo.picture for each in database]))[0]
    asked, allowed, truth = [], [], []
    for query in rng.permutation(everyone):
        own = np.full_like(everyone, query)
        matches = np.flatnonzero(
            (population.labels(own, everyone) == "positive") & ~population.near_copies(own, everyone)
        )
        strangers = photos != photos[query]
        strangers[everyone] &= population.animal != population.animal[query]
        if len(matches) and strangers.any():
            asked.append(database[query])
            truth.append(np.isin(np.arange(len(database)), rng.permutation(matches)[: max(MATCHES)]))
            allowed.append(strangers | truth[-1])
        if len(asked) == queries:
            break
    if not asked:
        raise InputError(
            "Comparing matchers needs known recaptures: an 'identity' that has photos of one side from two "
            "encounters, and photos of other animals."
        )
    return Search(asked, database, np.array(allowed)), np.array(truth)


def rank_cdf(beaten: Indices, rivals: Indices, kept: int, rng: Generator) -> Floats:
    """The share of matches at each rank or better, over random databases with `kept` of each match's `rivals`."""
    ahead = rng.hypergeometric(beaten, rivals - beaten, np.clip(rivals, 0, kept), (RESAMPLES, len(beaten)))
    return np.cumsum(np.bincount(ahead.ravel(), minlength=kept + 1)) / ahead.size


def _beaten(scores: Floats, truth: Mask, rivals: Mask, count: int) -> tuple[Indices, Indices]:
    """For the best of each set of `count` true matches: how many rivals score as high, and how many there are."""
    found = [
        (np.count_nonzero(row[others] >= best), others.sum())
        for row, own, others in zip(scores, truth, rivals, strict=True)
        for best in row[own][: own.sum() // count * count].reshape(-1, count).max(axis=1)
    ]
    beaten, total = np.array(found, int).reshape(-1, 2).T
    return beaten, total
