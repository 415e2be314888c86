"""A catalogue's search index, which a running process keeps open and extends as annotations are added."""

from pathlib import Path

import numpy as np

from resight.catalogue.lineage import Step
from resight.catalogue.lost_photos import lost_entries
from resight.catalogue.other_frames import FramedAnnotations
from resight.catalogue.state import State
from resight.retrieval.index import Index, extend_index, open_index
from resight.runtime.blob_store import BlobStore
from resight.runtime.cache import Cache
from resight.vision.description import Extractor

#: Saving an index takes time in proportion to its size, so it waits until this share of it is new. What a stopped
#: process had not saved is added again from the cached descriptions.
UNSAVED_SHARE = 0.02


class SearchIndex:
    """The keypoints of a catalogue's annotations. Its arrays have the annotation with id k in row k - 1.

    Excluded annotations are in it, since they may be restored. Those whose photos are lost are not, and nor is what was
    set aside, since most of a camera trap's frames may be.
    """

    def __init__(self, folder: Path) -> None:
        self.index = Index()
        self.positions = np.zeros(0, int)  # in the index, or -1
        self.lost_ids: set[int] = set()
        self._folder = folder
        self._step: Step | None = None  # of the state that it last followed
        self._saved = 0  # how many annotations the index on the disk has

    def follow(self, state: State, extractor: Extractor, cache: Cache, read_only: bool = False) -> None:
        """Bring it up to date with a state. Unless it is `read_only`, it is saved if enough is new."""
        changed = state.lineage.changed_since(self._step) if self._step else None
        unsaved = len(self.index.positions) - self._saved + len(state.entries) - len(self.positions)
        is_afresh = changed is None or extractor != self.index.extractor or unsaved > UNSAVED_SHARE * self._saved
        self._step = None  # in case this is interrupted
        ids = list(state.entries) if is_afresh or changed is None else sorted(changed | self.lost_ids)

        wanted = [state.entries[each] for each in ids if not state.reason_set_aside(each)]
        self.lost_ids = {entry.id for entry in lost_entries(wanted, cache)}
        present = [entry for entry in wanted if entry.id not in self.lost_ids]
        framed = FramedAnnotations(state, extractor, cache)
        annotations = [framed.of(entry) for entry in present]
        if is_afresh:
            self.index = open_index(annotations, extractor, cache, "", BlobStore(self._folder, 0, read_only))
            self._saved = len(self.index.positions)
        else:
            extend_index(self.index, annotations, cache)

        self.positions = np.resize(self.positions, len(state.entries))
        self.positions[np.array(ids, int) - 1] = -1
        self.positions[np.array([entry.id for entry in present], int) - 1] = self.index.positions_of(annotations)
        self._step = state.lineage.step

    def forget(self) -> None:
        """Make the next `follow` start from the files, as when those have been changed."""
        self._step = None
