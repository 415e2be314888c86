"""What `resight trust` does: show the feature files that a model needs, and record that the user trusts them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from resight.features.feature_file import FileFeatures
from resight.ops.loading import read_verifier
from resight.runtime.errors import InputError
from resight.runtime.trust import trust_from_now_on


@dataclass(frozen=True)
class FileStanding:
    """One feature file of a model. The fields are the keys under `files` in `resight trust --json`."""

    name: str
    sha256: str
    trusted: bool
    source: str


def review_files(model: str | None, catalogue_folder: Path | None, hashes: Sequence[str]) -> list[FileStanding]:
    """Trust those of a model's feature files that have these hashes, and return the standing of all. None is run."""
    files = {group.source.sha256: group for group in _feature_files(model, catalogue_folder)}
    wanted = [sha256.lower() for sha256 in hashes]
    for sha256 in wanted:
        if sha256 not in files:
            raise InputError(
                f"The model has no feature file with the SHA-256 {sha256!r}, so nothing was trusted. "
                "Leave the hash out to see the model's files."
            )
    for sha256 in wanted:
        trust_from_now_on(files[sha256].source.utf8.tobytes())
    return [FileStanding(group.file, key, group.source.is_trusted, group.source.text) for key, group in files.items()]


def _feature_files(model: str | None, catalogue_folder: Path | None) -> list[FileFeatures]:
    if catalogue_folder is None:
        return read_verifier(model).model.features.files
    from resight.catalogue.store import CatalogueStore

    catalogue = CatalogueStore(catalogue_folder)
    return catalogue.verifier(catalogue.state().model).model.features.files
