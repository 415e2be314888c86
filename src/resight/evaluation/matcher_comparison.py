"""The experiment of Matthé et al. (2017) on a user's photos: how far down each matcher ranks the known matches.

This is what `resight compare` measures. Each matcher scores one search of the whole database. A true match's rank then
follows from how many rivals, which are photos of other animals, score as high. Its rank in a smaller database is
found by drawing rivals at random, with no further search.
"""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from resight.data.encounters import ENCOUNTER_GAP
from resight.data.reading import Dataset
from resight.data.sheets import write_sheet
from resight.evaluation import figures
from resight.retrieval.scoring import Matcher, SearchRequest
from resight.runtime.arrays import Floats, Indices, Mask
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole
from resight.training.labels import gather

#: The numbers of matching photos in the database that ranks are reported for.
MATCH_COUNTS = (1, 3)
#: Ranks are also reported for databases of an eighth, a quarter and a half of the photos.
SIZE_DIVISORS = (8, 4, 2)
#: Random databases for each true match and size. More give smoother curves, and take longer.
RESAMPLES = 50
#: A reviewer is advised to go deep enough to miss at most this share of matches.
MAX_FALSE_REJECTIONS = 0.05
#: An assumption, which turns candidates to review into hours.
SECONDS_PER_CANDIDATE = 3
#: The curves end here, since few people would review more candidates.
PLOTTED_RANKS = 100

#: A matcher's cumulative distributions of ranks, by the number of matching photos and then by the database's size.
RankCdfs = dict[int, dict[int, Floats]]


@dataclass(frozen=True)
class MatcherComparison:
    """The result of comparing matchers on one table."""

    curves: pd.DataFrame  # matcher, size, matches, rank, cdf, false_rejection_rate
    summary: pd.DataFrame  # a row per matcher on the whole database, the recommended one first
    photos: int
    queries: int

    def as_dict(self) -> dict[str, Any]:
        """Return the counts and the summary in a form for JSON, with None for what could not be measured."""
        matchers = self.summary.astype(object).where(self.summary.notna(), None).to_dict("records")
        return {"photos": self.photos, "queries": self.queries, "recommended": matchers[0], "matchers": matchers}

    def write(self, folder: Path) -> None:
        """Write the two tables as CSV, and plot the curves against rank and against the database's size."""
        write_sheet(self.summary, folder / "matchers.csv")
        write_sheet(self.curves, folder / "rank_curves.csv")
        by_count = list(self.curves.groupby("matches"))
        write_whole(folder / "rank_cdf.png", figures.panels(figures.rank_cdf, by_count, height=4.2))
        write_whole(folder / "database_size.png", figures.panels(figures.rejections_by_size, by_count, height=4.2))


class _Rivals(NamedTuple):
    """Counts of rivals, each with a value per true match."""

    ahead: Indices  # that score at least as high as the match
    total: Indices


def compare_matchers(dataset: Dataset, matchers: Mapping[str, Matcher], max_queries: int) -> MatcherComparison:
    """Run each matcher on the same queries, and return how well each ranked their true matches."""
    search, is_match = plan_search(dataset, max_queries, np.random.default_rng(0))
    photos = len(search.database)
    curves = []
    summaries = []
    for name, matcher in matchers.items():
        logging.getLogger("resight").info("Ranking with %s", name)
        start = time.monotonic()
        scores = matcher(search)
        seconds = time.monotonic() - start
        cdfs = _rank_cdfs(scores, is_match, search.allowed & ~is_match)
        curves += _curves(name, cdfs)
        summaries.append({"matcher": name, **_summarise(cdfs, photos), "seconds": seconds})

    # Not by the ranks to review: on hard photos every matcher needs nearly all, and chance would pick the winner.
    best_first = pd.DataFrame(summaries).sort_values(["top10", "top1"], ascending=False, kind="stable")
    return MatcherComparison(pd.concat(curves), best_first, photos, len(search.queries))


def plan_search(dataset: Dataset, max_queries: int, rng: Generator) -> tuple[SearchRequest, Mask]:
    """Return a search by random queries that have a known recapture, and its true matches, shape (queries, database).

    A query may meet other animals, photos with no identity, and up to three photos of its own animal.
    """
    population = gather(dataset.table, None, ENCOUNTER_GAP)
    labelled_ids = set(population.ids)
    distractors = [annotation for name, annotation in dataset.annotations.items() if name not in labelled_ids]
    database = [*population.annotations, *distractors]
    photo = pd.factorize(np.array([annotation.photo.picture for annotation in database]))[0]
    labelled = np.arange(len(population.ids))

    queries = []
    allowed = []
    true_matches = []
    for query in rng.permutation(labelled):
        repeated = np.full_like(labelled, query)
        is_positive = population.labels(repeated, labelled) == "positive"
        recaptures = np.flatnonzero(is_positive & ~population.near_copies(repeated, labelled))
        is_rival = photo != photo[query]
        is_rival[labelled] &= population.animal != population.animal[query]
        if len(recaptures) and is_rival.any():
            is_match = np.zeros(len(database), bool)
            is_match[rng.permutation(recaptures)[: max(MATCH_COUNTS)]] = True
            queries.append(database[query])
            allowed.append(is_rival | is_match)
            true_matches.append(is_match)
        if len(queries) == max_queries:
            break
    if not queries:
        raise InputError(
            "Comparing matchers needs known recaptures: an 'identity' that has photos of one side from two "
            "encounters, and photos of other animals."
        )
    return SearchRequest(queries, database, np.array(allowed)), np.array(true_matches)


def rank_cdf(ahead: Indices, rivals: Indices, kept: int, rng: Generator) -> Floats:
    """Return the share of true matches at each rank or better, shape (kept + 1,), over random databases.

    Each match has so many `rivals`, of which so many are `ahead` of it, and a database keeps `kept` of them.
    """
    still_ahead = rng.hypergeometric(ahead, rivals - ahead, np.clip(rivals, 0, kept), (RESAMPLES, len(ahead)))
    return np.cumsum(np.bincount(still_ahead.ravel(), minlength=kept + 1)) / still_ahead.size


def _rank_cdfs(scores: Floats, is_match: Mask, is_rival: Mask) -> RankCdfs:
    """Return the distributions, leaving out a number of matching photos that no query has."""
    photos = scores.shape[1]
    smaller_sizes = {max(photos // divisor, max(MATCH_COUNTS) + 1) for divisor in SIZE_DIVISORS}
    sizes = sorted(smaller_sizes | {photos})
    cdfs = {}
    for count in MATCH_COUNTS:
        rivals = _count_rivals(scores, is_match, is_rival, count)
        if len(rivals.ahead):
            cdfs[count] = {size: rank_cdf(*rivals, size - count, np.random.default_rng(size)) for size in sizes}
    return cdfs


def _count_rivals(scores: Floats, is_match: Mask, is_rival: Mask, count: int) -> _Rivals:
    """Divide each query's true matches into sets of `count`, and count the rivals of the best in each set."""
    ahead = []
    total = []
    for own_scores, own_matches, own_rivals in zip(scores, is_match, is_rival, strict=True):
        match_scores = own_scores[own_matches]
        rival_scores = own_scores[own_rivals]
        whole_sets = match_scores[: len(match_scores) // count * count].reshape(-1, count)
        for best in whole_sets.max(axis=1):
            ahead.append(np.count_nonzero(rival_scores >= best))
            total.append(len(rival_scores))
    return _Rivals(np.array(ahead, int), np.array(total, int))


def _curves(matcher: str, cdfs: RankCdfs) -> list[pd.DataFrame]:
    """Return a matcher's rows of `MatcherComparison.curves`, in a frame for each curve."""
    curves = []
    for count, cdf_by_size in cdfs.items():
        for size, cdf in cdf_by_size.items():
            plotted = cdf[:PLOTTED_RANKS]
            curve = {
                "matcher": matcher,
                "size": size,
                "matches": count,
                "rank": np.arange(1, len(plotted) + 1),
                "cdf": plotted,
                "false_rejection_rate": 1 - plotted,
            }
            curves.append(pd.DataFrame(curve))
    return curves


def _summarise(cdfs: RankCdfs, photos: int) -> dict[str, float]:
    """Return a matcher's figures on the largest database. The hours are for reviewing every photo as a query."""
    largest = {count: cdf_by_size[max(cdf_by_size)] for count, cdf_by_size in cdfs.items()}
    one_match = largest[1]
    deep_enough = one_match >= 1 - MAX_FALSE_REJECTIONS - 1e-9  # allowing for rounding
    ranks_to_review = int(np.argmax(deep_enough)) + 1
    return {
        "top1": one_match[0],
        "top10": one_match[:10][-1],
        "top1_of_three": largest[3][0] if 3 in largest else np.nan,
        "ranks_to_review": ranks_to_review,
        "review_hours": ranks_to_review * photos * SECONDS_PER_CANDIDATE / 3600,
    }
