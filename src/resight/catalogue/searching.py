"""Finding and scoring the candidates of a catalogue's annotations."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from resight.catalogue.deciding import decide
from resight.catalogue.losses import lost_entries
from resight.catalogue.records import PASSED_OVER, Entry, Score, Search
from resight.catalogue.state import State
from resight.catalogue.store import Catalogue
from resight.data.codes import codes_of
from resight.data.sheets import squash
from resight.data.viewpoints import viewpoint_distance
from resight.features.matching.geometry import MIN_INLIERS
from resight.model.cascade import FULL
from resight.retrieval.index import open_index
from resight.retrieval.lnbnn import SHORTLIST, rank_all
from resight.runtime.arrays import Indices, Mask, agree
from resight.runtime.blob_store import BlobStore
from resight.vision.description import describe

VERIFIED = 20  # candidates of a search
PER_ANIMAL = 5  # of those, so that an often seen look-alike leaves room for others
KEPT = 10
SURE = 0.99
CHUNK = 1000  # queries at once, to bound the memory


class Searcher:
    """Searches among the annotations of a state. Excluded ones are candidates too, since they may be restored.

    Those whose photos are lost are passed over.
    """

    def __init__(self, catalogue: Catalogue, state: State, read_only: bool = False) -> None:
        self.verifier, self.entries = catalogue.verifier(state.model), list(state.entries.values())
        self.extractor, self.cache = self.verifier.model.features.extractor, self.verifier.cache
        self.lost = {entry.id for entry in lost_entries(self.entries, self.cache)}
        self.usable = np.array([entry.id not in self.lost for entry in self.entries], bool)
        annotations = [entry.annotation for entry in self.entries if entry.id not in self.lost]
        shelf = BlobStore(catalogue.folder / "index", 0, read_only)
        self.index = open_index(annotations, self.extractor, self.cache, "", shelf)
        self.places = np.zeros(len(self.entries), int)  # a lost photo's place is never looked at
        self.places[self.usable] = self.index.positions_of(annotations)

    def search(self, state: State, asked: Collection[int]) -> tuple[list[Search], list[Score]]:
        """A second round looks beyond the animal that the first would link it to, whose photos may fill the list."""
        queries = [state.entries[k] for k in sorted(asked) if k not in self.lost]
        field = _Field(state, self.usable)
        searches = [Search(each.look, int(field.allowed(each).sum()), self._blank(each)) for each in queries]
        searches += self._passing_over(state)
        scores = self._round(field, queries)
        linked = (first := state.knowing(searches, scores)).after(decide(first))
        grown = [e for e in queries if len(linked.individuals[e.id].members) > len(state.individuals[e.id].members)]
        if grown and len(queries) > 1:
            scores += self._round(_Field(linked, self.usable), grown)
        return searches, list(dict.fromkeys(scores))

    def _passing_over(self, state: State) -> list[Search]:
        """Marks the newly lost annotations. An earlier search still counts towards the link threshold."""
        looks = [state.entries[k].look for k in sorted(self.lost - state.passed_over)]
        met = {search.look: search.met for search in state.searches}
        return [Search(look, met.get(look, 0), PASSED_OVER) for look in looks]

    def _blank(self, entry: Entry) -> bool:
        if (place := self.index.positions.get(entry.annotation.key)) is None:
            return len(describe(entry.annotation, self.extractor, self.cache).xy) < MIN_INLIERS
        return len(self.index.keypoints[place]) < MIN_INLIERS

    def _round(self, field: "_Field", queries: Sequence[Entry]) -> list[Score]:
        queries, scores = [each for each in queries if field.allowed(each).any()], []
        for start in range(0, len(queries), CHUNK):
            pairs = self._shortlisted(queries[start : start + CHUNK], field)
            verdicts = self._judge(pairs, cascade=field.state.model.linking is not None)
            verdicts["linkable"] = (verdicts["stage"] == FULL) & (
                verdicts["p_photobomb"] <= (self.verifier.model.thresholds.veto or 1)
            )
            best = verdicts.sort_values("p_positive", ascending=False, kind="stable").groupby("query").head(KEPT)
            for k, p, linkable in best[["p_positive", "linkable"]].itertuples():
                scores.append(Score(pairs[k][0].look, pairs[k][1].look, p, linkable))
        return scores

    def _judge(self, pairs: Sequence[tuple[Entry, Entry]], cascade: bool) -> pd.DataFrame:
        """A match that the cascade loses makes a false new animal, so a query with no sure one looks again."""
        shown, query = [(a.annotation, b.annotation) for a, b in pairs], pd.Series([a.id for a, _ in pairs])
        verdicts = self.verifier.verify_pairs(shown, cascade)
        unmatched = verdicts["p_positive"].groupby(query).transform("max") < SURE
        again = query.index[unmatched & (verdicts["stage"] != FULL) & (query.groupby(query).cumcount() < KEPT)]
        parts = [verdicts.drop(again), self.verifier.verify_pairs([shown[k] for k in again]).set_axis(again)]
        return pd.concat([each for each in parts if len(each)]).sort_index().assign(query=query)

    def _shortlisted(self, queries: Sequence[Entry], field: "_Field") -> list[tuple[Entry, Entry]]:
        asked = [each.annotation for each in queries]
        ranking = rank_all(
            asked, self.index, self.places, lambda k: field.allowed(queries[k]), self.extractor, self.cache, SHORTLIST
        )
        ranked = pd.DataFrame(ranking).sort_values(["score", "unverified"], ascending=False, kind="stable")
        found, pairs = ranked.groupby("query")["candidate"].agg(list), []
        for k, query in enumerate(queries):
            # In a small catalogue LNBNN has too few neighbours to vote, so the others fill the list.
            unranked = np.flatnonzero(field.allowed(query))[:SHORTLIST].tolist()
            rows = pd.Series(list(dict.fromkeys([*found.get(k, []), *unranked])))
            pairs += [
                (query, self.entries[row]) for row in rows.groupby(field.animal[rows]).head(PER_ANIMAL)[:VERIFIED]
            ]
        return pairs


@dataclass
class _Field:
    """Which of a state's first annotations a query may be compared with. Annotation k is in place k - 1."""

    state: State
    usable: Mask  # for each of those annotations, whether its photo can be read

    def __post_init__(self) -> None:
        entries, animals = self.state.entries, [self.state.individuals[k] for k in self.state.entries]
        self.animal, self.given = np.array([each.members[0] for each in animals]), np.array([a.given for a in animals])
        self.picture = codes_of(each.photo.picture for each in entries.values())
        view, views = pd.factorize(pd.Series([each.annotation.viewpoint for each in entries.values()], dtype=object))
        distances = [[viewpoint_distance(a, b) for b in (*views, None)] for a in (*views, None)]
        self.view, self.comparable = view, ~(np.array(distances) > 1)

    @cached_property
    def codes(self) -> dict[str, Indices]:
        entries = self.state.entries.values()
        wanted = {squash(column) for each in entries for column in ("species", *each.same)}
        squashed = {column: squash(column) for column in {column for each in entries for column in each.cells}}
        rows = [{squashed[column]: cell for column, cell in each.cells.items()} for each in entries]
        return {column: codes_of(row.get(column) for row in rows) for column in wanted}

    def allowed(self, query: Entry) -> Mask:
        """Animals with given names are taken to differ, so seeding a catalogue costs no comparison."""
        k = query.id - 1
        allowed = (self.animal != self.animal[k]) & (self.picture != self.picture[k]) & ~(self.given & self.given[k])
        allowed &= self.comparable[self.view[k], self.view]
        for codes in (self.codes[squash(column)] for column in ("species", *query.same)):
            allowed &= agree(codes[k], codes)
        return np.asarray(allowed[: len(self.usable)] & self.usable)
