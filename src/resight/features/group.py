"""The protocol of a feature group: its names, what it learns, and what it computes per photo and per pair."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Generic, Protocol, Self, TypeVar

from numpy.typing import ArrayLike

from resight.data.annotation import Annotation
from resight.features.matching.correspondences import Correspondences, keypoint_correspondences
from resight.features.matching.nearest import Matches, match
from resight.features.pairs import Pair
from resight.runtime.arrays import Indices, Learned
from resight.runtime.cache import Cache
from resight.vision.description import Description, Extractor, describe
from resight.vision.pattern_model import PatternModel

#: Whatever a group computes from one annotation.
Described = TypeVar("Described")


class TrainingPhotos(Protocol):
    """What a group may learn from: the training annotations, less those of the fold that it will be tested on."""

    @property
    def annotations(self) -> Sequence[Annotation]:
        """The annotations to learn from."""

    @property
    def animal(self) -> Indices:
        """A code for each annotation's individual, shape (n,)."""

    @property
    def extractor(self) -> Extractor:
        """The settings that turn an annotation into a chip."""

    @property
    def cache(self) -> Cache:
        """Where chips and descriptions are kept."""

    def fit_pattern_model(self) -> PatternModel:
        """Where the markings of these animals are, and which are commonplace."""


@dataclass(frozen=True)
class KeypointMatching:
    """The keypoints of one ordered pair and their matches. They are computed once, if and when a group asks."""

    pair: Pair
    extractor: Extractor
    description_cache: Cache
    pair_cache: Cache

    @cached_property
    def descriptions(self) -> tuple[Description, Description]:
        """The keypoints of the first chip, and of the second."""
        a, b = (describe(annotation, self.extractor, self.description_cache) for annotation in self.pair)
        return a, b

    @cached_property
    def matches(self) -> Matches:
        """The keypoints that are each other's nearest neighbours."""
        key = self.extractor.key(*self.pair)
        return self.pair_cache.fetch("matches", key, lambda: {"matches": match(*self.descriptions)})["matches"]

    @cached_property
    def correspondences(self) -> Correspondences:
        """The most distinctive matches, as positions in the two chips."""
        return keypoint_correspondences(*self.descriptions, self.matches)


@dataclass(frozen=True)
class FeatureGroup(ABC, Generic[Described]):
    """Some columns of the feature vector.

    A group is a frozen dataclass. Its fields are its settings (text, numbers and tuples of those) and what it has
    learned (`Learned` arrays). They are stored in the verifier file, and they key the cache.
    """

    #: The group's name in a verifier file.
    kind: ClassVar[str]
    #: Also keys the cache. Raise it when you change what a group computes, which is allowed only until a model that
    #: uses it is released. After that, a change needs new names or a new setting.
    version: ClassVar[int] = 1
    #: The type of each field that holds learned arrays.
    learned_types: ClassVar[Mapping[str, type[Learned]]] = {}
    #: A group that runs in workers may look at pixels only, since its results are cached under the pixels' keys.
    #: Turn it off for one that reads metadata, or that is too large to send. It then runs in this process, uncached.
    runs_in_workers: ClassVar[bool] = True

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """The names of the features, in the order in which `measure` returns them. No other group may have them."""

    @property
    def label(self) -> str:
        """What an explanation calls the group. It differs between the groups of one model."""
        return self.kind

    def learn(self, photos: TrainingPhotos) -> Self:
        """The group, with whatever it learns from the training photos. By default that is nothing."""
        return self

    @abstractmethod
    def describe(self, annotation: Annotation, extractor: Extractor, cache: Cache) -> Described:
        """What the group needs of one annotation. It is asked for with each pair, so keep costly work in `cache`."""

    @abstractmethod
    def measure(self, a: Described, b: Described, keypoints: KeypointMatching) -> ArrayLike:
        """One number for each of `names`, or NaN where it is unknown.

        A pair always comes in the same order, whichever way it was given, so the result need not be symmetric.
        """
