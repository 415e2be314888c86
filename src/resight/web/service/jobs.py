"""What a worker process of the service does with a request's photos: decode, describe and compare them.

`dispatch` sends `Worker.run` to a process, with one of the worker's public methods, such as `verify`, as its job.
"""

import io
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from resight.catalogue.lookup import Identification, Reader
from resight.catalogue.store import CatalogueStore
from resight.data.annotation import Annotation
from resight.data.photo_cache import open_upload
from resight.data.photos import PhotoTooLarge
from resight.data.rows import read_row
from resight.features.columns import of_columns
from resight.features.feature_set import describe_all
from resight.features.metadata import PLACE
from resight.features.pairs import Pair
from resight.features.source import FeatureFileError
from resight.runtime.cache import Cache
from resight.runtime.errors import InputError
from resight.verifier import Verdict, Verifier
from resight.vision.detection.detector import Detector, with_box
from resight.web.errors import Refused
from resight.web.pictures import SCREEN_SIZE, jpeg_of
from resight.web.service.keeping import Keeper, id_of
from resight.web.service.schemas import FoundAnimal, FoundAnimals
from resight.web.settings import Settings

LOGGED_DIGITS = 7  # significant digits of a logged feature: about the precision of a float32
NO_ANIMAL = 'shows no animal that the detector can find. Give its box, or {"bbox_fraction": [0, 0, 1, 1]} for all of it'


@dataclass(frozen=True)
class Upload:
    """One photo of a request, as it travels to a worker."""

    field: str  # as a refusal names it, such as `a` or `candidates[2]`
    content: bytes
    columns: Mapping[str, str]  # annotation columns


@dataclass
class JobReport:
    """What a worker sends back: the job's result, and what the metrics and the log need to know."""

    result: Any = None
    seconds: dict[str, float] = field(default_factory=dict)  # by stage
    entries: list[dict[str, Any]] = field(default_factory=list)  # for the log: verdicts, with their features
    unkept: int = 0  # pairs that were to be kept as feedback, and could not be


class Worker:
    """The object that each worker process keeps: a verifier, and any reader of a catalogue and any detector."""

    def __init__(self, model: Path, cache: Cache, settings: Settings) -> None:
        """Load the model and warm it up, so that the first request is no slower than the others."""
        self.verifier = Verifier.load(model, cache)
        self.settings = settings
        self.reader = Reader(CatalogueStore(settings.catalogue, cache)) if settings.catalogue else None
        self.detector = Detector.open(settings.detector, settings.confidence, cache) if settings.detector else None
        self.keeper = Keeper(settings) if settings.feedback else None
        self._report = JobReport()  # of the job in hand
        _warm_up(self.verifier)
        if self.detector:
            self.detector.load()

    def run(self, job: "Callable[[Worker, Sequence[Upload]], Any]", uploads: Sequence[Upload]) -> JobReport:
        """Run one job, and return its result with its timings and log entries."""
        self._report = JobReport()
        self._report.result = job(self, uploads)
        return self._report

    def verify(self, uploads: Sequence[Upload], cascade: bool) -> list[tuple[str, Verdict]]:
        """Return the verdict on the first photo against each of the others, each with its id."""
        first, *others = self._describe(uploads)
        pairs = [(first, other) for other in others]
        verdicts = self._compare(pairs, cascade)
        ids = list(map(id_of, pairs, verdicts))
        for verdict_id, pair, verdict, entry in zip(ids, pairs, verdicts, self._report.entries, strict=True):
            entry["id"] = verdict_id
            if self.keeper:
                self._report.unkept += self.keeper.keep_if_wanted(verdict_id, pair, verdict)
        return list(zip(ids, verdicts, strict=True))

    def preview(self, uploads: Sequence[Upload]) -> bytes:
        """Return a JPEG of one photo, upright as the service sees it."""
        (upload,) = uploads
        with self._stage("decode"):
            return bytes(jpeg_of(self._annotation(upload), SCREEN_SIZE).body)

    def explain(self, uploads: Sequence[Upload], cascade: bool) -> bytes:
        """Return a PNG of the verdict on two photos and its evidence."""
        from resight.evaluation.evidence import plot_verdict  # Matplotlib is slow to import, and large

        a, b = self._describe(uploads)
        (verdict,) = self._compare([(a, b)], cascade)
        with self._stage("draw"):
            return plot_verdict((a, b), verdict, self.verifier.model.features, self.verifier.cache)

    def identify(self, uploads: Sequence[Upload], same: Sequence[str]) -> Identification:
        """Return the catalogue's answer for one photo. Its candidates must agree with it in the columns `same`."""
        assert self.reader, "the route exists only if there is a catalogue"
        (upload,) = self._with_boxes(uploads)
        with self._stage("decode"):
            photo = self._annotation(upload).photo
        with self._stage("search"):
            identification = self.reader.look_up(photo, upload.columns, same)
        self._report.entries = [{"decision": identification.status, "model_version": identification.model_version}]
        return identification

    def detect(self, uploads: Sequence[Upload]) -> FoundAnimals:
        """Return the animals in one photo."""
        assert self.detector, "the route exists only if there is a detector"
        (upload,) = uploads
        with self._stage("decode"):
            whole = self._annotation(upload)
        with self._stage("detect"):
            detected = self.detector.find(whole.photo)
        animals = [
            FoundAnimal(
                bbox=list(with_box(whole, animal.box).box),
                bbox_fraction=animal.box,
                confidence=animal.confidence,
                set_aside=animal.set_aside or None,
            )
            for animal in detected
        ]
        return FoundAnimals(animals=animals)

    def _with_boxes(self, uploads: Sequence[Upload]) -> Sequence[Upload]:
        """Return the uploads. If there is a detector, each that had no box has that of its most prominent animal."""
        if self.detector is None:
            return uploads
        with self._stage("decode"):
            annotations = [self._annotation(upload) for upload in uploads]  # all faults come before the slow work
        boxed = []
        with self._stage("detect"):
            for upload, annotation in zip(uploads, annotations, strict=True):
                if annotation.bbox:
                    boxed.append(upload)
                elif animals := self.detector.find(annotation.photo):
                    boxed.append(replace(upload, columns={**upload.columns, "bbox_fraction": str(animals[0].box)}))
                else:
                    raise Refused(upload.field, NO_ANIMAL)
        return boxed

    def _describe(self, uploads: Sequence[Upload]) -> list[Annotation]:
        """Return the uploads' annotations. They are described here, into the cache, so that this has its own timing."""
        uploads = self._with_boxes(uploads)
        with self._stage("decode"):
            annotations = [self._annotation(upload) for upload in uploads]
        features = self.verifier.model.features
        with self._stage("describe"):
            describe_all(annotations, features, self.verifier.cache)
        return annotations

    def _annotation(self, upload: Upload) -> Annotation:
        """Return an upload's annotation, or raise `Refused` for the field at fault: the photo's or its metadata's."""
        try:
            photo = open_upload(upload.content, self.verifier.cache, self.settings.max_megapixels * 1e6)
        except PhotoTooLarge as error:
            raise Refused(upload.field, str(error), 413) from None
        except InputError as error:
            raise Refused(upload.field, str(error)) from None
        try:
            annotation = read_row(upload.columns, photo)
            self.verifier.model.features.columns.values(annotation)  # raises for a cell that it cannot read
            return annotation
        except InputError as error:
            raise Refused(f"meta_{upload.field}", str(error)) from None

    def _compare(self, pairs: Sequence[Pair], cascade: bool) -> list[Verdict]:
        """Return the pairs' verdicts, and put a log entry for each in the report."""
        with self._stage("compare"):
            table, features = self.verifier.verify_with_features(pairs, cascade)
        entries = [dict(zip(table.columns, row, strict=True)) for row in table.to_numpy().tolist()]
        verdicts = [Verdict(**entry) for entry in entries]
        if self.settings.log:
            feature_set = self.verifier.model.features
            # Distances to photos whose places are known would give a place away, and so may the user's own columns.
            private = {*PLACE, *of_columns(feature_set.names)}
            names = [name for name in feature_set.names if name not in private]
            # A pair that the cascade stopped has no row of features.
            for position, vector in zip(features.index, features[names].to_numpy(), strict=True):
                entries[position]["features"] = dict(zip(names, map(_as_logged, vector), strict=True))
        self._report.entries = entries
        return verdicts

    @contextmanager
    def _stage(self, name: str) -> Iterator[None]:
        """Time the block, and add that to a stage in the report."""
        start = time.perf_counter()
        yield
        self._report.seconds[name] = self._report.seconds.get(name, 0) + time.perf_counter() - start


def _warm_up(verifier: Verifier) -> None:
    """Verify two overlapping crops of random blots, which compiles the kernels. Nothing reaches the shared cache."""
    noise = np.random.default_rng(0).integers(0, 256, (30, 40), np.uint8)
    png = io.BytesIO()
    Image.fromarray(noise).resize((400, 300)).save(png, "PNG")
    a = read_row({"bbox": [0, 0, 380, 300]}, open_upload(png.getvalue(), Cache()))
    b = read_row({"bbox": [20, 0, 380, 300]}, open_upload(png.getvalue(), Cache()))
    for cascade in (False, True):
        with suppress(FeatureFileError):  # a user's file need not cope with a picture that shows no animal
            Verifier(verifier.model, Cache()).verify(a, b, cascade=cascade)


def _as_logged(value: float) -> float | None:
    """Return a feature's value rounded for the log, or None for NaN, which JSON lacks."""
    return None if np.isnan(value) else float(f"{value:.{LOGGED_DIGITS}g}")
