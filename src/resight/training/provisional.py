"""Finding the animals in photos that have no names, so that training can go on as it does with names.

It works in rounds. Each learns a pattern model from the matches so far, searches for every animal among the others, and
joins those that match far better than decoys do. The decoys are mirror images that are searched for in the same way,
and the lower ranks of real searches. The animals that result are only provisional: a hard match is missed, and now and
then two look-alikes are joined.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from resight.data.annotation import Annotation
from resight.data.reading import Dataset
from resight.data.table import image_ids
from resight.features.alignment import AlignmentFeatures
from resight.features.feature_set import FeatureSet, compute_features
from resight.features.group import KeypointMatching
from resight.features.matching.correspondences import neighbourhood_support
from resight.features.pairs import Pair
from resight.model.guards.scenery import rests_on_scenery
from resight.retrieval.index import open_index
from resight.retrieval.lnbnn import SHORTLIST, rank_all
from resight.runtime.arrays import Arrays, Floats, Indices, Mask
from resight.runtime.cache import Cache, digest
from resight.training.labels import Population, population_of
from resight.training.pattern_models import fit_pattern_model
from resight.training.provisional_animals import ProvisionalAnimals, pairs_within, sighting_codes
from resight.training.split import SPLIT_SEED, pairs_within_animals, thin
from resight.training.synthetic import mirror_images
from resight.vision.description import POSE_ORIENTATIONS, Extractor
from resight.vision.pattern_model import PatternModel
from resight.vision.preparation import suited_pose

log = logging.getLogger("resight")

#: Of a larger table, only so many annotations without labels are used, at random. The time grows with their number.
MAX_UNLABELLED = 1500
#: The rounds end after so many, or once one adds less than this fraction to the joins.
MAX_ROUNDS = 3
MIN_GROWTH = 0.15
#: In a round, so many photos of each animal are searched for, and so many candidates of each are aligned.
QUERIES_PER_ANIMAL = 4
CANDIDATES = 6
#: The first pattern model learns from up to so many of the best keypoint matches. Many of them may be wrong.
FIRST_MATCHES = 200
#: The one feature by which matches are judged. It needs no forest.
SCORE = "aligned(margin)"

#: So many of a round's queries also give decoys: their mirror image, and their candidates at these ranks.
DECOY_QUERIES = 48
LOWER_RANKS = (15, 25, 35)
#: A match must score so many times as much as this quantile of the mirror images' best candidates.
MIRROR_FACTOR = 2.2
MIRROR_QUANTILE = 0.9
#: Mirror images score too low where all animals face one way. So it must also reach so many times the median of the
#: lower ranks. Those are true matches if one animal fills the study, so they may raise the threshold only by so much.
LOWER_RANK_FACTOR = 16
MAX_RAISE = 4
#: Whatever the decoys, a lower score is never evidence enough.
MIN_SCORE = 1.5

#: So many photos are searched at any angle, to see from their best matches whether the animals turn.
TURN_SAMPLE = 120
TURN_MATCHES = 20
#: They do if more than this fraction of those matches, weighed by their support, is turned by more than this angle.
MAX_TURNED_FRACTION = 0.25
MAX_UPRIGHT_RADIANS = np.radians(30)


@dataclass(frozen=True)
class Found:
    """What the photos gave."""

    population: Population  # with its provisional animals
    extractor: Extractor
    pattern_model: PatternModel  # that of the last round


def find_animals(
    dataset: Dataset, pairs: Sequence[pd.DataFrame], encounter_gap: float, wanted: Extractor, cache: Cache
) -> Found:
    """Return the data set's annotations, sorted into provisional animals. `pairs` are its pair files' labels."""
    rows = dataset.table.set_axis(image_ids(dataset.table))
    by_pixels = sorted(
        rows.index[rows["identity"].isna()], key=lambda image_id: digest(dataset.annotations[image_id].key)
    )
    each_alone = {image_id: code for code, image_id in enumerate(by_pixels[:MAX_UNLABELLED])}
    known = population_of(dataset, pairs, encounter_gap, each_alone)
    sighting = sighting_codes(rows.loc[known.ids], known)
    animals = ProvisionalAnimals(known)
    animals.join(pairs_within(sighting))

    searches = _Searches(known, animals, _choose_extractor(known, animals, wanted, cache), cache)
    all_joins = 0
    for number in range(1, MAX_ROUNDS + 1):
        pattern_model, joins = searches.run_round(sighting)
        all_joins += joins
        log.info("Matching photos, round %d: %s provisional animals", number, f"{len(set(animals.animal)):,}")
        if joins <= MIN_GROWTH * all_joins:
            break

    # A burst is a sighting too, so that its frames count as near copies.
    table = dataset.table.assign(encounter=rows.index.map(pd.Series(sighting, known.ids).where(sighting >= 0)))
    found = population_of(
        replace(dataset, table=table), pairs, encounter_gap, dict(zip(known.ids, animals.animal.tolist(), strict=True))
    )
    return Found(found, searches.extractor, pattern_model)


def match_threshold(best_of_mirrors: Floats, of_lower_ranks: Floats) -> float:
    """Return the `SCORE` above which two photos are taken for one animal, from the scores of the two kinds of decoy."""
    if not len(best_of_mirrors):
        return np.inf
    by_mirrors = max(MIRROR_FACTOR * float(np.quantile(best_of_mirrors, MIRROR_QUANTILE)), MIN_SCORE)
    by_lower_ranks = LOWER_RANK_FACTOR * float(np.median(of_lower_ranks)) if len(of_lower_ranks) else 0
    return float(np.clip(by_lower_ranks, by_mirrors, MAX_RAISE * by_mirrors))


@dataclass(frozen=True)
class _Searches:
    """Searches among a population's annotations, for other animals than the query's own."""

    population: Population
    animals: ProvisionalAnimals
    extractor: Extractor
    cache: Cache

    def run_round(self, sighting: Indices) -> tuple[PatternModel, int]:
        """Learn, search and join. Returns the pattern model, and how many animals were joined to others."""
        queries = self._queries()
        annotations = self.population.annotations
        hits = self.search([annotations[query] for query in queries], queries)
        so_far = replace(self.population, animal=self.animals.animal, encounter=sighting)
        pattern_model = fit_pattern_model(so_far, self._likely_matches(so_far, hits), self.extractor, self.cache)
        features = FeatureSet(self.extractor, (AlignmentFeatures(pattern_model),))

        threshold = self._threshold(queries[:DECOY_QUERIES], hits, features)
        best = hits[hits["rank"] < CANDIDATES]
        best = best.assign(alignment=self._scores(self.pairs(best), features))
        sure = best[best["alignment"] > threshold].sort_values("alignment", ascending=False, kind="stable")
        on_markings = sure[~rests_on_scenery(self.pairs(sure), features, self.cache)]
        return pattern_model, self.animals.join(on_markings[["i", "j"]].to_numpy())

    def search(self, queries: Sequence[Annotation], places: Indices, among: Mask | None = None) -> pd.DataFrame:
        """Rank the candidates of queries that stand for the annotations at `places`, best `score` first.

        The result has a row for each `query`, its annotation `i`, its candidate `j`, and that candidate's `rank`.
        """
        members = np.arange(len(self.population.ids)) if among is None else np.flatnonzero(among)
        gallery = [self.population.annotations[member] for member in members]
        allowed = [self.animals.candidates(place)[members] for place in places]

        def rank() -> Arrays:
            index = open_index(gallery, self.extractor, self.cache, self.extractor.key(*gallery))
            positions = index.positions_of(gallery)
            return rank_all(queries, index, positions, allowed.__getitem__, self.extractor, self.cache, SHORTLIST)

        key = digest(self.extractor.key(*queries, *gallery), np.packbits(allowed).tobytes().hex())
        hits = pd.DataFrame(self.cache.fetch("provisional rankings", key, rank))
        hits = hits.sort_values(["score", "unverified"], ascending=False, kind="stable", ignore_index=True)
        return hits.assign(i=places[hits["query"]], j=members[hits["candidate"]], rank=hits.groupby("query").cumcount())

    def pairs(self, hits: pd.DataFrame) -> list[Pair]:
        """The annotations `i` and `j` of each row."""
        annotations = self.population.annotations
        return [(annotations[i], annotations[j]) for i, j in zip(hits["i"], hits["j"], strict=True)]

    def _queries(self) -> Indices:
        """A few annotations of each animal, in random order."""
        shuffled = np.random.default_rng(SPLIT_SEED).permutation(len(self.population.ids))
        return pd.Series(shuffled).groupby(self.animals.animal[shuffled]).head(QUERIES_PER_ANIMAL).to_numpy()

    def _likely_matches(self, so_far: Population, hits: pd.DataFrame) -> list[Pair]:
        """Pairs to learn the markings from: those within the animals so far and, while they are few, the best hits."""
        members = thin(so_far, np.arange(len(so_far.ids)), np.random.default_rng(SPLIT_SEED))
        within = so_far.pairs(*pairs_within_animals(so_far, members).T).query("label == 'positive'")
        within = within.sample(min(len(within), FIRST_MATCHES), random_state=SPLIT_SEED)
        pairs = self.pairs(within) + self.pairs(hits[hits["rank"] == 0].head(FIRST_MATCHES - len(within)))
        on_scenery = rests_on_scenery(pairs, FeatureSet(self.extractor, ()), self.cache)
        first = self.population.annotations[0]
        return [pair for pair, left_out in zip(pairs, on_scenery, strict=True) if not left_out] or [(first, first)]

    def _threshold(self, queries: Indices, hits: pd.DataFrame, features: FeatureSet) -> float:
        """The `match_threshold`, from the decoys of these queries."""
        annotations = self.population.annotations
        mirrors = mirror_images([annotations[query] for query in queries], self.extractor, self.cache)
        decoys = self.search(mirrors, queries).query(f"rank < {CANDIDATES}")
        pairs = [(mirrors[k], annotations[j]) for k, j in zip(decoys["query"], decoys["j"], strict=True)]
        best_of_mirrors = pd.Series(self._scores(pairs, features)).groupby(decoys["query"].to_numpy()).max()

        lower_ranks = hits[hits["i"].isin(queries) & hits["rank"].isin(LOWER_RANKS)]
        return match_threshold(best_of_mirrors.to_numpy(), self._scores(self.pairs(lower_ranks), features))

    def _scores(self, pairs: Sequence[Pair], features: FeatureSet) -> Floats:
        return compute_features(pairs, features, self.cache)[SCORE].to_numpy()


def _choose_extractor(known: Population, animals: ProvisionalAnimals, wanted: Extractor, cache: Cache) -> Extractor:
    """The `wanted` extractor, with a pose and an orientation in place of each `auto`, chosen without labels."""
    pose = suited_pose(known.annotations, cache) if wanted.pose == "auto" else wanted.pose
    if wanted.orientation != "auto":
        return replace(wanted, pose=pose)
    if pose == "straight":
        return replace(wanted, pose=pose, orientation=POSE_ORIENTATIONS[pose])

    at_any_angle = replace(wanted, pose=pose, orientation="any")
    searches = _Searches(known, animals, at_any_angle, cache)
    sample = np.arange(min(len(known.ids), TURN_SAMPLE))  # they are in the order of their hashes, which is random
    among = np.arange(len(known.ids)) < TURN_SAMPLE
    hits = searches.search([known.annotations[place] for place in sample], sample, among)
    turned = [_turned_fraction(pair, at_any_angle, cache) for pair in searches.pairs(hits.head(TURN_MATCHES))]
    turns = sum(turned) > MAX_TURNED_FRACTION * len(turned)
    return at_any_angle if turns else replace(at_any_angle, orientation="upright")


def _turned_fraction(pair: Pair, extractor: Extractor, cache: Cache) -> float:
    """The fraction of the pair's keypoint correspondences that is turned, with each weighed by its support."""
    correspondences = KeypointMatching(pair, extractor, cache, cache).correspondences
    support = neighbourhood_support(correspondences)
    is_turned = abs(np.angle(correspondences.factor)) > MAX_UPRIGHT_RADIANS
    return float(support[is_turned].sum() / (support.sum() + 1e-9))
