"""Correcting the model's chances by people's answers.

Likeness was fitted on the training animals. In a catalogue whose animals are seldom seen again, it expects too many
matches. The review would then chase duplicates that are not there, and trust each "same" too much. So the first answers
under each model keep its forecast, which is its chance that one of the candidates was the animal. If the answers differ
from those forecasts by more than luck would explain, every likeness is moved by the rest.
"""

import math
from collections.abc import Collection

from resight.catalogue.events import Event, EventKind
from resight.catalogue.state import State, once_per_state
from resight.model.likeness import log_odds_of

#: So many settle the correction.
ENOUGH_FORECASTS = 200
#: Each change of the correction derives all the questions again, which in a larger catalogue would stall an answer.
MAX_ANNOTATIONS = 5000
#: The correction is rounded to a multiple of these log-odds, so that it seldom changes.
STEP = 0.5
#: Before any answer, it is as if so many of each kind had come out as forecast.
PRIOR_ANSWERS = 1


def forecast_note(state: State, likenesses: Collection[float]) -> str:
    """The `value` for an answer on candidates with these uncorrected likenesses. Empty once there are enough."""
    if not likenesses or len(state.entries) > MAX_ANNOTATIONS or len(_with_forecasts(state)) >= ENOUGH_FORECASTS:
        return ""
    odds = sum(map(math.exp, likenesses))
    return f"{_prefix(state)}{odds / (1 + odds):.3f}"


def correction(state: State) -> float:
    """The log-odds by which the answers had more matches than was forecast, less their standard error."""
    answers = _with_forecasts(state)
    chances = [float(answer.value.removeprefix(_prefix(state))) for answer in answers]
    found = PRIOR_ANSWERS + sum(answer.kind == EventKind.POSITIVE for answer in answers)
    expected = PRIOR_ANSWERS + math.fsum(chances)
    total = 2 * PRIOR_ANSWERS + len(answers)
    surprise = log_odds_of(found / total) - log_odds_of(expected / total)
    luck = math.sqrt(math.fsum(chance * (1 - chance) for chance in chances)) * total / (expected * (total - expected))
    return math.copysign(STEP * round(max(abs(surprise) - luck, 0) / STEP), surprise)


@once_per_state
def _with_forecasts(state: State) -> set[Event]:
    """The answers in force that have a forecast by the present model."""
    answers = (event for each in state.ids_where(_has_forecast) for event in state.history.about(each))
    return {answer for answer in answers if answer.b and answer.value.startswith(_prefix(state))}


def _has_forecast(state: State, annotation_id: int) -> bool:
    return any(event.value.startswith(_prefix(state)) for event in state.history.ever_about(annotation_id))


def _prefix(state: State) -> str:
    return f"forecast by {state.model.key[:8]}: "
