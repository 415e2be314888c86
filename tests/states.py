"""Catalogues' states that are built by hand, and what people and the model do to them."""

from helpers import EAGER

from resight.catalogue import agenda
from resight.catalogue.corrections import redraw
from resight.catalogue.events import Event, EventKind, Source
from resight.catalogue.linking import with_automatic_events
from resight.catalogue.questions import Reply, answer
from resight.catalogue.records import AdoptedModel, Entry, Score, Search, SearchResults
from resight.catalogue.state import State
from resight.catalogue.statuses import standings
from resight.data.photos import Photo

#: Probabilities at which the model `EAGER` links a pair, asks about it, and takes it for two animals.
SURE = 0.99
UNSURE = 0.52
NO = 0.01
#: Boxes on the 9 × 9 photos. `TRIMMED` lies inside `LEFT`, and `RIGHT` beside it.
LEFT = (0, 0, 4, 9)
TRIMMED = (1, 1, 3, 6)
RIGHT = (5, 0, 4, 9)


def catalogue(pictures, probabilities, *events, linking=EAGER, photobombs=()):
    """A state after its searches. Annotation k shows the photo `pictures[k - 1]`, and pairs are of such ids."""
    state = added(State(0, AdoptedModel("", "", linking)), pictures, probabilities, photobombs)
    return save(state, events)


def added(state, pictures, probabilities, photobombs=()):
    """The state with more annotations and their searches, before the model has decided anything."""
    state = state.at_revision(state.revision + 1)
    entries = []
    for number, picture in enumerate(pictures, len(state.added) + 1):
        photo = Photo(b"", picture, 9, 9, picture=picture)
        entries.append(Entry(number, state.revision, photo, None, {"image_id": str(number)}))
    state = state.with_entries(entries)
    scores = [
        Score(state.entries[a].search_key, state.entries[b].search_key, p, linkable=(a, b) not in photobombs)
        for (a, b), p in probabilities.items()
    ]
    return state.with_results(SearchResults([Search(entry.search_key, 100) for entry in entries], scores))


def in_new_transaction(state, events):
    return state.at_revision(state.revision + 1).after(events)


def save(state, events):
    """The state after these events and automatic linking. A search that they ask for finds what it did before."""
    after = in_new_transaction(state, events)
    if after.unsearched:
        new_key = {entry.search_key: after.entries[entry.id].search_key for entry in state.entries.values()}
        rekeyed = {
            score._replace(query=new_key[score.query], candidate=new_key[score.candidate])
            for score in state.scores
            if score.query in new_key and score.candidate in new_key
        }
        searches = [Search(after.entries[number].search_key, gallery_size=0) for number in after.unsearched]
        after = after.with_results(SearchResults(searches, sorted(rekeyed - set(state.scores))))
    return with_automatic_events(after)


def questions(state):
    """The questions that must be answered."""
    return list(agenda.questions(state))


def reply(state, word, candidate=0, question=None):
    """The state after answering a question, by default its first."""
    return save(state, answer(state, question or questions(state)[0], Reply(word), candidate))


def boxed(state, annotation_id, box, **options):
    """The state after redrawing a box, for which the search then finds nothing."""
    state = with_automatic_events(in_new_transaction(state, redraw(state, annotation_id, box, **options)))
    search = Search(state.entries[annotation_id].search_key, gallery_size=0)
    return with_automatic_events(state.with_results(SearchResults([search])))


def names(state):
    """Each annotation's individual, in order. Those in review have an empty one."""
    return [standing.individual for standing in standings(state).values()]


def named(annotation_id, name):
    """The event by which a table names an annotation."""
    return Event(EventKind.NAME, annotation_id, value=name, source=Source.TABLE)


def bursts(state):
    """For each frame that is in a burst, the ids of all of that burst's."""
    return {frame: burst for animal in state.animals for frame, burst in animal.bursts.items()}
