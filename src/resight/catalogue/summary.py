"""A catalogue in a few figures, which the commands print and the app shows."""

from dataclasses import dataclass

from resight.catalogue.agenda import agenda
from resight.catalogue.doubts import worthwhile_questions
from resight.catalogue.estimates import Estimate, estimate
from resight.catalogue.labels import worth_retraining
from resight.catalogue.state import State
from resight.catalogue.thresholds import thresholds_of


@dataclass(frozen=True)
class Summary:
    """A catalogue in a few figures. The fields are keys in the JSON results of `identify` and `review`."""

    questions: int  # that must be answered before there is a count
    optional_questions: int  # that are worth asking, since they would make the count surer
    individuals: int
    bursts: int
    set_aside: int  # how many frames and boxes
    model_version: str
    budget_holds: bool  # whether the model has an error budget for these animals, and so may link by itself
    budget_rests_on: str | None  # if it holds: `labels`, or `decoys` if it is an estimate
    self_taught: bool  # whether the catalogue was given no model, and so learns by itself
    retrain: bool  # whether people have answered enough for a better model, which a person must train
    link_above: float | None  # None if no link would keep the budget
    new_below: float
    estimate: Estimate | None  # of the errors that remain, if the model can tell
    remaining_errors: str  # the same in words, or empty


def summarise(state: State) -> Summary:
    """The summary of a state."""
    totals = agenda(state).totals
    open_questions = len(agenda(state).queue)
    thresholds = thresholds_of(state)
    errors = estimate(state)
    return Summary(
        questions=open_questions,
        optional_questions=len(worthwhile_questions(state)),
        individuals=totals["individuals"],
        bursts=totals["bursts"],
        set_aside=len(state.ids_where(_is_set_aside)),
        model_version=state.model.version,
        budget_holds=state.model.linking is not None,
        budget_rests_on=state.model.linking.rests_on if state.model.linking else None,
        self_taught=state.model.is_self_taught,
        retrain=not state.model.is_self_taught and worth_retraining(state, totals["resighted"], open_questions),
        link_above=thresholds.link if thresholds.link <= 1 else None,
        new_below=thresholds.new,
        estimate=errors,
        remaining_errors=str(errors or ""),
    )


def _is_set_aside(state: State, annotation_id: int) -> bool:
    return state.reason_set_aside(annotation_id) is not None
