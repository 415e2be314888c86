"""From the settings `features.files` and `features.columns` to feature groups, and back again for `--like`."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from resight.features.feature_file import FileFeatures
from resight.features.feature_set import FeatureSet
from resight.features.file_reading import group_of_file, read_source
from resight.features.group import FeatureGroup
from resight.features.source import FeatureFileError, Untrusted
from resight.ops.config import FeaturesConfig
from resight.runtime.cache import Cache
from resight.runtime.errors import ResightError
from resight.runtime.trust import trust_from_now_on, trusted_content
from resight.training.labels import Population
from resight.training.own_columns import choose_column_features
from resight.vision.description import Extractor

log = logging.getLogger("resight")

#: An entry of `features.files` that stands for a trusted file's exact content, and not for a path.
_PINNED = re.compile(r"(?P<file>.+)@(?P<sha256>[0-9a-f]{64})")


def own_groups(config: FeaturesConfig, population: Population, cache: Cache) -> list[FeatureGroup[Any]]:
    """Return the groups of the user's files and columns, after trying them on the data. Raises `InputError`."""
    files = read_feature_files(config.files)
    pair = (population.annotations[0], population.annotations[-1])
    for group in files:
        group.rehearse(pair, Extractor(chip_size=config.chip_size), cache)
        _keep_trusting(group)
    if not config.columns:
        return [*files]
    return [*files, choose_column_features(config.columns, population)]


def read_feature_files(entries: Sequence[str]) -> list[FileFeatures]:
    """Run the files that `features.files` names, and return their groups. Raises `InputError` for a mistake in one."""
    groups: dict[str, FileFeatures] = {}
    for entry in entries:
        group = group_of_file(*_name_and_content(entry))
        if group.file in groups:
            raise FeatureFileError(f"features.files has two files called {group.file}. Their features would clash.")
        groups[group.file] = group
    return list(groups.values())


def own_settings(features: FeatureSet) -> dict[str, list[str]]:
    """Return the `files` and `columns` that give a model's own groups again.

    The files are pinned to their content. A path from a model's settings is never followed, since whoever made the
    model could point it at any file on this machine.
    """
    return {
        "files": [f"{group.file}@{group.source.sha256}" for group in features.files],
        "columns": [f"{header}:{kind}" for header, kind in features.columns.columns],
    }


def _name_and_content(entry: str) -> tuple[str, bytes]:
    pinned = _PINNED.fullmatch(entry)
    if not pinned:
        return Path(entry).name, read_source(Path(entry).expanduser())
    content = trusted_content(pinned["sha256"])
    if content is None:
        raise Untrusted.of(pinned["file"], pinned["sha256"])
    return pinned["file"], content


def _keep_trusting(group: FileFeatures) -> None:
    """Whoever trains with a file has chosen to run it, so its model needs no further consent on this machine."""
    try:
        trust_from_now_on(group.source.utf8.tobytes())
    except ResightError as error:
        log.warning("%s To use the model, set RESIGHT_TRUST=%s.", error, group.source.sha256)
