"""What a worker of the service does with uploads."""

import io
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from resight.catalogue.lookup import Identification, Reader
from resight.catalogue.store import Catalogue
from resight.data.annotation import Annotation
from resight.data.photo_cache import open_upload
from resight.data.photos import PhotoTooLarge
from resight.data.rows import read_row
from resight.features.feature_set import describe_all
from resight.features.metadata import PLACE
from resight.features.pairs import Pair
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.verifier import Verdict, Verifier
from resight.web.errors import Refused
from resight.web.settings import Settings


@dataclass(frozen=True)
class Upload:
    field: str
    content: bytes
    columns: Mapping[str, str]


@dataclass
class Done:
    result: Any = None
    seconds: dict[str, float] = field(default_factory=dict)  # by stage
    entries: list[dict[str, Any]] = field(default_factory=list)  # for the log: verdicts, with their features


class Worker:
    def __init__(self, model: Path, cache: Cache, settings: Settings) -> None:
        """Returns warmed up, with its kernels compiled."""
        self.verifier, self.settings, self.done = Verifier.load(model, cache), settings, Done()
        self.reader = settings.catalogue and Reader(Catalogue(settings.catalogue, cache))
        blots = Image.fromarray(np.random.default_rng(0).integers(0, 256, (30, 40), np.uint8)).resize((400, 300))
        blots.save(content := io.BytesIO(), "PNG")
        a, b = (read_row({"bbox": [x, 0, 380, 300]}, open_upload(content.getvalue(), Cache())) for x in (0, 20))
        for cascade in (False, True):
            Verifier(self.verifier.model, Cache()).verify(a, b, cascade=cascade)

    def run(self, job: "Callable[[Worker, Sequence[Upload]], Any]", uploads: Sequence[Upload]) -> Done:
        self.done = Done()
        self.done.result = job(self, uploads)
        return self.done

    def verify(self, uploads: Sequence[Upload], cascade: bool) -> list[Verdict]:
        """The first photo against each of the others."""
        first, *others = self._read(uploads)
        return self._judge([(first, other) for other in others], cascade)

    def explain(self, uploads: Sequence[Upload], cascade: bool) -> bytes:
        from resight.evaluation.evidence import plot_verdict

        a, b = self._read(uploads)
        (verdict,) = self._judge([(a, b)], cascade)
        with self._stage("draw"):
            return plot_verdict((a, b), verdict, self.verifier.model.features, self.verifier.cache)

    def identify(self, uploads: Sequence[Upload], same: Sequence[str]) -> Identification:
        assert self.reader
        with self._stage("decode"):
            photo, cells = self._annotation(uploads[0]).photo, uploads[0].columns
        with self._stage("search"):
            found = self.reader.look_up(photo, cells, same)
        self.done.entries = [{"decision": found.status, "model_version": found.model_version}]
        return found

    def _read(self, uploads: Sequence[Upload]) -> list[Annotation]:
        with self._stage("decode"):
            annotations = [self._annotation(upload) for upload in uploads]
        features = self.verifier.model.features
        with self._stage("describe"):
            describe_all(annotations, features.extractor, self.verifier.cache, features.pattern_model)
        return annotations

    def _annotation(self, upload: Upload) -> Annotation:
        try:
            photo = open_upload(upload.content, self.verifier.cache, self.settings.max_megapixels * 1e6)
        except InputError as error:
            raise Refused(upload.field, str(error), 413 if isinstance(error, PhotoTooLarge) else 422) from None
        try:
            return read_row(upload.columns, photo)
        except InputError as error:
            raise Refused(f"meta_{upload.field}", str(error)) from None

    def _judge(self, pairs: Sequence[Pair], cascade: bool) -> list[Verdict]:
        with self._stage("compare"):
            verdicts, measured = self.verifier.verify_with_features(pairs, cascade)
        self.done.entries = [dict(zip(verdicts, row, strict=True)) for row in verdicts.to_numpy().tolist()]
        judged = [Verdict(**entry) for entry in self.done.entries]
        if self.settings.log:
            # Distances to photos whose places are known would give a place away.
            names = [name for name in self.verifier.model.features.names if name not in PLACE]
            for k, vector in zip(measured.index, measured[names].to_numpy(), strict=True):
                values = (None if np.isnan(value) else float(f"{value:.7g}") for value in vector)
                self.done.entries[k]["features"] = dict(zip(names, values, strict=True))
        return judged

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.done.seconds[name] = time.perf_counter() - start
