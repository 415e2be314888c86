"""The verifier file: a ZIP of `model.json` and `arrays.npz`. Reading one runs no code from it.

The JSON has the settings, the names of the features and the model card. The arrays are named `<part>.<field>`, as in
`match_state.threshold`. `old_formats` brings a file of an earlier format up to date as it is read.
"""

import io
import json
import zipfile
import zlib
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from resight.features.feature_set import GROUP_TYPES, FeatureSet
from resight.features.group import FeatureGroup
from resight.model.calibration import Calibration
from resight.model.card import ModelCard
from resight.model.cascade import Cascade, Stage
from resight.model.decision import Thresholds
from resight.model.familiarity import Familiarity
from resight.model.forest import Forest
from resight.model.linking import Linking
from resight.model.model import Model
from resight.model.old_formats import upgrade_to_format_4
from resight.runtime.arrays import Arrays, Learned
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole
from resight.vision.description import EXTRACTOR_VERSION, Extractor
from resight.vision.sides import SideModel

FORMAT_VERSION = 4

Json = dict[str, Any]
LearnedPart = TypeVar("LearnedPart", bound=Learned)


class _TooNew(Exception):
    """The file needs something that this release does not have."""


def describe_model(model: Model) -> Json:
    """The content of `model.json`, which is everything but the arrays."""
    features = model.features
    description = {
        "format_version": FORMAT_VERSION,
        "features": {
            "kind": features.kind,
            "extractor": _describe_extractor(features.extractor),
            "ratio_thresholds": features.ratio_thresholds,
            "groups": [_describe_group(group) for group in features.groups],
            "names": model.feature_names,
        },
        "calibration": asdict(model.calibration),
        "thresholds": asdict(model.thresholds),
        "fold_forests": len(model.fold_forests),
        "card": asdict(model.card),
    }
    if model.cascade:
        description["cascade"] = _describe_cascade(model.cascade)
    return description


def save_model(model: Model, path: Path) -> None:
    """Write the model to a verifier file, whole or not at all."""
    arrays: Arrays = {}
    for part, part_arrays in _array_parts(model).items():
        arrays |= {f"{part}.{field}": array for field, array in part_arrays.items()}
    npz = io.BytesIO()
    np.savez(npz, allow_pickle=False, **arrays)

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("model.json", json.dumps(describe_model(model), indent=1, allow_nan=False))
        archive.writestr("arrays.npz", npz.getvalue())
    write_whole(path, content.getvalue(), durable=True)


def load_model(path: Path) -> Model:
    """The model in a verifier file of this or any earlier format. Raises `InputError` if it cannot be read."""
    try:
        with zipfile.ZipFile(path) as archive:
            description = json.loads(archive.read("model.json"))
            _refuse_newer(description)
            arrays = dict(np.load(io.BytesIO(archive.read("arrays.npz"))))
        if description["format_version"] < 4:
            description, arrays = upgrade_to_format_4(description, arrays)
        return _read_model(description, arrays)
    except _TooNew:
        raise InputError(f"{path} was written by a newer resight. Upgrade to read it.") from None
    except OSError as error:
        raise InputError(f"Cannot open the model {path}: {error.strerror}.") from error
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError, EOFError) as error:
        raise InputError(f"{path} is damaged, or is not a verifier file from `resight export`.") from error


def _describe_extractor(extractor: Extractor) -> Json:
    """Its settings. `background` is named only if it is on, so that an earlier model keeps its description and hash."""
    settings = asdict(extractor)
    if not extractor.background:
        del settings["background"]
    return settings


def _describe_group(group: FeatureGroup[Any]) -> Json:
    names = [field.name for field in fields(group) if field.name not in group.learned_types]
    return {"kind": group.kind, "settings": {name: getattr(group, name) for name in names}}


def _describe_cascade(cascade: Cascade) -> Json:
    stages = [
        {
            "name": stage.name,
            "feature_names": stage.feature_names,
            "forests": len(stage.forests),
            "calibration": asdict(stage.calibration),
            "photobomb": stage.photobomb,
        }
        for stage in cascade.stages
    ]
    return {"stages": stages, "reject": cascade.reject, "seconds": cascade.seconds}


def _array_parts(model: Model) -> dict[str, Arrays]:
    """The model's arrays, by the part that they belong to."""
    parts = {"match_state": vars(model.match_state), "photobomb": vars(model.photobomb), "record": model.record}
    parts |= {f"fold{k}": vars(forest) for k, forest in enumerate(model.fold_forests)}
    for place, group in enumerate(model.features.groups):
        parts |= {f"group{place}.{field}": getattr(group, field).arrays() for field in group.learned_types}
    for part, learned in {"familiarity": model.familiarity, "sides": model.sides}.items():
        if learned:
            parts[part] = learned.arrays()
    if model.cascade:
        parts["cascade"] = {"gate": model.cascade.gate}
        for stage in model.cascade.stages:
            parts |= {f"{stage.name}{k}": vars(forest) for k, forest in enumerate(stage.forests)}
    return parts


def _refuse_newer(description: Json) -> None:
    if description["format_version"] > FORMAT_VERSION:
        raise _TooNew
    if description["features"]["extractor"]["version"] > EXTRACTOR_VERSION:
        raise _TooNew


def _read_model(description: Json, arrays: Arrays) -> Model:
    features = _read_features(description["features"], arrays)
    feature_names = tuple(description["features"]["names"])
    if not set(feature_names) <= set(features.names):
        raise _TooNew
    return Model(
        features=features,
        feature_names=feature_names,
        match_state=_read_forest(arrays, "match_state"),
        photobomb=_read_forest(arrays, "photobomb"),
        calibration=Calibration(**description["calibration"]),
        thresholds=Thresholds(**description["thresholds"]),
        fold_forests=_read_forests(arrays, "fold", description["fold_forests"]),
        card=_read_card(description["card"]),
        record=_part(arrays, "record"),
        cascade=_read_cascade(description["cascade"], arrays) if "cascade" in description else None,
        familiarity=_read_optional(Familiarity, arrays, "familiarity"),
        sides=_read_optional(SideModel, arrays, "sides"),
    )


def _read_features(description: Json, arrays: Arrays) -> FeatureSet:
    type_of_kind = {group_type.kind: group_type for group_type in GROUP_TYPES}
    groups = []
    for place, stored in enumerate(description["groups"]):
        if stored["kind"] not in type_of_kind:
            raise _TooNew
        group_type = type_of_kind[stored["kind"]]
        if not stored["settings"].keys() <= {field.name for field in fields(group_type)}:
            raise _TooNew
        values = {name: _frozen(value) for name, value in stored["settings"].items()}
        for field, learned_type in group_type.learned_types.items():
            values[field] = learned_type(**_part(arrays, f"group{place}.{field}"))
        groups.append(group_type(**values))
    return FeatureSet(Extractor(**description["extractor"]), tuple(groups))


def _frozen(value: Any) -> Any:
    """A JSON value with its lists as tuples, as a frozen dataclass holds them."""
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _read_card(stored: Json) -> ModelCard:
    values = dict(stored)
    linking = values.pop("linking", None)
    return ModelCard(**values, linking=Linking.from_json(linking) if linking else None)


def _read_cascade(description: Json, arrays: Arrays) -> Cascade:
    stages = [
        Stage(
            name=stage["name"],
            feature_names=tuple(stage["feature_names"]),
            forests=_read_forests(arrays, stage["name"], stage["forests"]),
            calibration=Calibration(**stage["calibration"]),
            photobomb=stage["photobomb"],
        )
        for stage in description["stages"]
    ]
    return Cascade(tuple(stages), arrays["cascade.gate"], description["reject"], description["seconds"])


def _read_forests(arrays: Arrays, prefix: str, count: int) -> tuple[Forest, ...]:
    return tuple(_read_forest(arrays, f"{prefix}{k}") for k in range(count))


def _read_forest(arrays: Arrays, part: str) -> Forest:
    return Forest(**_part(arrays, part))


def _read_optional(learned_type: type[LearnedPart], arrays: Arrays, part: str) -> LearnedPart | None:
    stored = _part(arrays, part)
    return learned_type(**stored) if stored else None


def _part(arrays: Arrays, part: str) -> Arrays:
    """The arrays of one part, by field."""
    prefix = f"{part}."
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
