"""Reading what capture histories are made from: a catalogue, or a table with identities.

Either becomes one annotation table in which every row has an identity. Photos that have no individual yet get a
provisional one, such as `unreviewed 7`, so that the user may choose to count them as new animals.
"""

import logging
import shlex
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from resight.catalogue.agenda import questions
from resight.catalogue.doubts import worthwhile_questions
from resight.catalogue.estimates import Estimate, estimate
from resight.catalogue.events import EventKind
from resight.catalogue.exchange import readable_folder
from resight.catalogue.image_ids import image_ids
from resight.catalogue.questions import Kind, Question
from resight.catalogue.state import State
from resight.catalogue.store import CatalogueStore
from resight.catalogue.tables import as_dataset
from resight.data.annotation import Annotation
from resight.data.codes import codes_of
from resight.data.encounters import clock_seconds, find_encounters
from resight.data.faults import some
from resight.data.reading import Dataset, Options
from resight.data.sheets import squash
from resight.runtime.cache import Cache
from resight.runtime.outputs import holds_a_catalogue
from resight.survey.effort import Effort, effort_of, survey_conditions
from resight.training.table_warnings import table_warnings
from resight.vision.reading import read_dataset

#: What each kind of optional question is on.
DOUBTS = {
    Kind.DUPLICATE: "individuals that may be one",
    Kind.SECOND_LOOK: "answers or links that other photos contradict",
    Kind.NAME_CLAIM: "given names that the photos contradict",
    Kind.SPOT_CHECK: "automatic links, as spot checks",
}


@dataclass(frozen=True)
class Source:
    """The photos of a survey, with their individuals."""

    table: pd.DataFrame  # an annotation table, with the individual as `identity`
    annotations: Mapping[str, Annotation] = field(default_factory=dict)  # by image id, less the photos that are lost
    unreviewed: Collection[str] = ()  # the image ids whose identity is provisional
    excluded: Collection[str] = ()  # image ids that a reviewer set aside. They show only that there was a survey
    possible_duplicates: int = 0  # open questions on whether two individuals are one
    effort: Effort = field(default_factory=Effort)  # what else shows that cameras worked
    warnings: Sequence[str] = ()  # what is probably wrong with the table or the catalogue
    estimate: Estimate | None = None  # of the errors in the whole catalogue, whatever was selected
    #: The rows from outside the survey's period. They still show an individual's sides and traits.
    other_times: pd.DataFrame | None = None

    def with_other_times(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return some of the table's rows, and then their individuals' rows from other times."""
        if self.other_times is None:
            return table
        return pd.concat([table, self.other_times[self.other_times["identity"].isin(table["identity"])]])


def read_source(path: Path, options: Options) -> Source:
    """Return the photos of a catalogue or table that the reading options select, with the warnings about them."""
    if holds_a_catalogue(path):
        source = _from_catalogue(path, options)
    else:
        source = _from_dataset(read_dataset(path, **options).report_or_raise())
    if options.get("where") and _where_splits_individuals(source.table, path, options):
        logging.getLogger("resight").warning(
            "Warning: --where selects photos, and left out some of these individuals' because the cell is empty. "
            "For a trait such as sex, use --group."
        )
    source = replace(source, effort=_effort(source.effort, path, options))
    table = source.table
    real_identities = table["identity"].mask(table["image_id"].isin(source.unreviewed), None)
    warnings = table_warnings(table.assign(identity=real_identities), source.annotations, Cache.default())
    return replace(source, warnings=[*source.warnings, *warnings])


def _effort(selected: Effort, path: Path, options: Options) -> Effort:
    """The effort behind the `selected` photos. An empty frame has no species or side, but counts for each of them."""
    where = options.get("where") or {}
    on_survey = survey_conditions(where)
    wider: Options = {**options, "where": on_survey}
    if on_survey == where:
        effort = selected
    elif holds_a_catalogue(path):
        effort = _from_catalogue(path, wider).effort
    else:
        effort = effort_of(read_dataset(path, **wider))
    return replace(effort, conditions=on_survey)


def _from_dataset(dataset: Dataset) -> Source:
    table = dataset.table
    unreviewed = set(table["image_id"][table["identity"].isna()])
    return Source(_with_provisional_identities(table), dataset.annotations, unreviewed, effort=effort_of(dataset))


def _from_catalogue(path: Path, options: Options) -> Source:
    state = CatalogueStore(readable_folder(path)).state()
    identities: dict[int, str] = {}
    for animal in state.animals:
        identities |= dict.fromkeys(animal.entries, animal.name or f"unreviewed {min(animal.entries)}")
    dataset = as_dataset(state, identities, excluded=True, **options).report_or_raise()
    image_id = image_ids(state)
    copies = {image_id[copy] for copy in _copies(state)}.intersection(dataset.table["image_id"])
    table = dataset.table[~dataset.table["image_id"].isin(copies)].reset_index(drop=True)
    with_photos = replace(dataset, table=table[table["path"].notna()])

    selected = set(table["image_id"])
    selected_animals = {state.graph[annotation] for annotation, its_id in image_id.items() if its_id in selected}
    open_subjects = [state.graph[question.subject] for question in questions(state)]
    return Source(
        table,
        with_photos.annotations,
        unreviewed={image_id[annotation] for annotation in state.unplaced} & selected,
        excluded={image_id[annotation] for annotation in state.entries.keys() - state.active.keys()},
        possible_duplicates=sum(1 for animal in open_subjects if animal.name and animal in selected_animals),
        effort=effort_of(dataset),
        warnings=[
            *_unsearched_warnings(path, {image_id[annotation] for annotation in state.unsearched} & selected),
            *_doubt_warnings(
                path, [each for each in worthwhile_questions(state) if state.graph[each.subject] in selected_animals]
            ),
            *([f"{some(sorted(copies))} are copies of other photos, and were left out."] if copies else []),
        ],
        estimate=estimate(state),
    )


def _copies(state: State) -> list[int]:
    """The ids of the annotations that show a sighting once more. Of two copies, one that has a time is the sighting."""
    copies = []
    for animal in state.animals:
        for event in animal.events_of(EventKind.COPY):
            if event.a in animal.entries and event.b in animal.entries:
                only_copy_is_dated = animal.entries[event.a].time and not animal.entries[event.b].time
                copies.append(event.b if only_copy_is_dated else event.a)
    return copies


def _doubt_warnings(catalogue: Path, open_questions: Sequence[Question]) -> list[str]:
    """Warn of the questions that change no status while they are open."""
    counts = Counter(question.kind for question in open_questions)
    if not counts:
        return []
    listed = ", ".join(f"{count:,} on {DOUBTS[kind]}" for kind, count in counts.items())
    command = f"resight review --catalogue {shlex.quote(str(catalogue))}"
    return [f"More questions would make the count surer: {listed}. Run `{command}` to answer them."]


def _unsearched_warnings(catalogue: Path, unsearched: Collection[str]) -> list[str]:
    """Warn that possible duplicates cannot be counted, since they follow from scores and a new model has none yet."""
    if not unsearched:
        return []
    return [
        f"{len(unsearched):,} photo(s) await a search, as all do after training, so individuals that are duplicates "
        f"may go unnoticed. Run `resight identify --catalogue {shlex.quote(str(catalogue))}` first."
    ]


def _where_splits_individuals(selected: pd.DataFrame, path: Path, options: Options) -> bool:
    """Whether `--where` left out photos of the selected individuals only because their cell in its column is empty."""
    unfiltered: Options = {**options, "where": None}
    if holds_a_catalogue(path):
        everything = _from_catalogue(path, unfiltered).table
    else:
        everything = _with_provisional_identities(read_dataset(path, **unfiltered).table)
    same_individuals = everything[everything["identity"].isin(selected["identity"])]
    left_out = same_individuals[~same_individuals["image_id"].isin(selected["image_id"])]
    filtered_on = {squash(name) for name in options.get("where") or ()}
    return any((codes_of(left_out[column]) < 0).any() for column in left_out.columns if squash(column) in filtered_on)


def _with_provisional_identities(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table with an identity for each row that has none. The photos of one encounter share theirs."""
    provisional = "unreviewed " + _encounter_labels(table)
    return table.assign(identity=table["identity"].mask(table["identity"].isna(), provisional))


def _encounter_labels(table: pd.DataFrame) -> "pd.Series[str]":
    """Return each row's encounter name, or else its image id.

    A name that was reused is numbered from its second encounter on, as in `visit1 (2)`. Undated photos keep the bare
    name.
    """
    names = table["encounter"].fillna(table["image_id"]).map(str)
    seconds = pd.Series(clock_seconds(table["time"]), table.index)
    encounter = find_encounters(pd.factorize(names)[0], seconds.to_numpy())
    encounter_start = seconds.groupby(encounter).transform("min").where(seconds.notna())
    number = encounter_start.groupby(names).rank(method="dense").fillna(1).astype(int)
    return names.where(number == 1, names + " (" + number.map(str) + ")")
