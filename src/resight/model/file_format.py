"""The verifier file: a ZIP of `model.json` and `arrays.npz`. Reading it runs no stored code."""

import io
import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from resight.features.feature_set import FeatureSet
from resight.model.calibration import Calibration
from resight.model.cascade import Cascade, Stage
from resight.model.forest import Forest
from resight.model.model import Model, Thresholds
from resight.runtime.arrays import Arrays
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole
from resight.vision.backbone import Backbone
from resight.vision.description import EXTRACTOR_VERSION, Extractor
from resight.vision.pattern_model import PatternModel

FORMAT_VERSION = 3  # 1 had no pose, lore or backbone, and 2 no cascade. Both read as they are
LEARNED = {"pattern_model": ("lore", PatternModel), "backbone": ("backbone", Backbone)}
#: The arrays that files keep under an older name.
STORED_NAMES = {"lore.colour_projection": "lore.tint", "lore.reference_descriptors": "lore.bank"}


def describe_model(model: Model) -> dict[str, Any]:
    """Everything but the trees, as JSON."""
    features = model.features
    settings = {name: asdict(getattr(model, name)) for name in ("calibration", "thresholds")}
    settings["features"] = {
        "kind": features.kind,
        "extractor": asdict(features.extractor),
        "ratio_thresholds": features.ratio_thresholds,
    }
    if cascade := model.cascade:
        stages = [
            vars(stage) | {"forests": len(stage.forests), "calibration": asdict(stage.calibration)}
            for stage in cascade.stages
        ]
        settings["cascade"] = {"stages": stages, "reject": cascade.reject, "seconds": cascade.seconds}
    return {"format_version": FORMAT_VERSION, **settings, "guards": len(model.guards), "card": model.card}


def save_model(model: Model, path: Path) -> None:
    forests = {"match_state": model.match_state, "photobomb": model.photobomb}
    forests |= {f"guard{k}": guard for k, guard in enumerate(model.guards)}
    for stage in model.cascade.stages if model.cascade else ():
        forests |= {f"{stage.name}{k}": forest for k, forest in enumerate(stage.forests)}
    groups = {name: vars(forest) for name, forest in forests.items()} | {"record": model.record}
    groups |= {key: part.arrays() for name, (key, _) in LEARNED.items() if (part := getattr(model.features, name))}
    groups["cascade"] = {"gate": model.cascade.gate} if model.cascade else {}
    arrays, content = io.BytesIO(), io.BytesIO()
    named = {f"{name}.{part}": array for name, group in groups.items() for part, array in group.items()}
    named = {STORED_NAMES.get(name, name): array for name, array in named.items()}
    np.savez(arrays, allow_pickle=False, **named)
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("model.json", json.dumps(describe_model(model), indent=1, allow_nan=False))
        archive.writestr("arrays.npz", arrays.getvalue())
    write_whole(path, content.getvalue(), durable=True)


def load_model(path: Path) -> Model:
    try:
        with zipfile.ZipFile(path) as archive:
            stored = json.loads(archive.read("model.json"))
            if (
                stored["format_version"] > FORMAT_VERSION
                or stored["features"]["extractor"]["version"] > EXTRACTOR_VERSION
            ):
                raise InputError(f"{path} was written by a newer resight. Upgrade to read it.")
            arrays = dict(np.load(io.BytesIO(archive.read("arrays.npz"))))
        arrays |= {name: arrays.pop(old) for name, old in STORED_NAMES.items() if old in arrays}
        features = stored["features"]
        learned = {name: kind(**parts) for name, (key, kind) in LEARNED.items() if (parts := _group(arrays, key))}
        return Model(
            FeatureSet(Extractor(**features["extractor"]), tuple(features["ratio_thresholds"]), **learned),
            Forest(**_group(arrays, "match_state")),
            Forest(**_group(arrays, "photobomb")),
            Calibration(**stored["calibration"]),
            Thresholds(**stored["thresholds"]),
            _forests(arrays, "guard", stored["guards"]),
            stored["card"],
            _group(arrays, "record"),
            _cascade(stored["cascade"], arrays) if "cascade" in stored else None,
        )
    except OSError as error:
        raise InputError(f"Cannot open the model {path}: {error.strerror}.") from error
    except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError, EOFError) as error:
        raise InputError(f"{path} is damaged, or is not a verifier file from `resight export`.") from error


def _cascade(stored: dict[str, Any], arrays: Arrays) -> Cascade:
    stages = [
        Stage(
            each["name"],
            _forests(arrays, each["name"], each["forests"]),
            Calibration(**each["calibration"]),
            each["photobomb"],
        )
        for each in stored["stages"]
    ]
    return Cascade(tuple(stages), arrays["cascade.gate"], stored["reject"], stored["seconds"])


def _forests(arrays: Arrays, name: str, count: int) -> tuple[Forest, ...]:
    return tuple(Forest(**_group(arrays, f"{name}{k}")) for k in range(count))


def _group(arrays: Arrays, group: str) -> Arrays:
    return {name.removeprefix(f"{group}."): array for name, array in arrays.items() if name.startswith(f"{group}.")}
