"""Finding a detector's files, by its name on Hugging Face or in a folder with the same layout.

Only settings and weights are read. No code is run from them, so weights that are stored as a pickle are refused.
"""

import hashlib
import json
import logging
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from resight.runtime.cache import digest
from resight.runtime.errors import InputError

DEFAULT_DETECTOR = "facebook/detr-resnet-50"
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
PREPROCESSOR_FILE = "preprocessor_config.json"  # which a detector may lack
FILES = (CONFIG_FILE, WEIGHTS_FILE, PREPROCESSOR_FILE)

NEEDS_EXTRA = """\
Finding the animals needs PyTorch, which is in resight's optional extra `deep`. You can do either of these:
  - Install it: python -m pip install "resight.zip[deep]", with the name of the file that you installed resight from.
    In a checkout, run `make deep`.
  - Get the boxes without programming: run MegaDetector on your photos in the free desktop program AddaxAI (formerly
    EcoAssist). It writes image_recognition_file.json into their folder. Give that file with --boxes."""


@dataclass(frozen=True)
class DetectorFiles:
    """A detector on this machine. Two are equal if their files have the same content, wherever those are."""

    fingerprint: str
    name: str = field(compare=False)  # as the user gave it
    folder: Path = field(compare=False)
    config: dict[str, Any] = field(compare=False)
    preprocessor: dict[str, Any] = field(compare=False)  # what input the network expects

    @property
    def is_plain_detr(self) -> bool:
        """Whether it has the one design that the module `detr` computes, as facebook/detr-resnet-50 and -101 do."""
        backbone = self.config.get("backbone_config") or {}
        return (
            self.config.get("model_type") == "detr"
            and backbone.get("backbone", self.config.get("backbone")) in ("resnet50", "resnet101")
            and backbone.get("output_stride") is None
            and not self.config.get("dilation")
            and self.config.get("position_embedding_type") == "sine"
            and self.config.get("activation_function") == "relu"
        )

    @property
    def libraries(self) -> tuple[str, ...]:
        """The libraries that run it."""
        return ("safetensors", "torch") if self.is_plain_detr else ("safetensors", "timm", "torch", "transformers")

    def copy_to(self, folder: Path) -> None:
        """Copy its files into a new folder, which then serves as the same detector."""
        folder.mkdir()
        for name in FILES:
            if (self.folder / name).is_file():
                shutil.copyfile(self.folder / name, folder / name)


def locate_detector(source: str | os.PathLike[str] | None) -> DetectorFiles:
    """Return the detector in a folder or with a name, or else the default one. Raises `InputError`.

    One that is named is downloaded on its first use, and Hugging Face is not contacted again after that.
    """
    name = os.fspath(source or DEFAULT_DETECTOR)
    _require_libraries("torch")
    folder = Path(name) if os.path.isdir(name) else _from_hub(name)  # noqa: PTH112 - never raises
    for needed in (CONFIG_FILE, WEIGHTS_FILE):
        if not (folder / needed).is_file():
            raise InputError(f"The detector {name!r} has no {needed}. It needs {CONFIG_FILE} and {WEIGHTS_FILE}.")
    try:
        config = _read_settings(folder / CONFIG_FILE)
        preprocessor = _read_settings(folder / PREPROCESSOR_FILE)
        with (folder / WEIGHTS_FILE).open("rb") as weights:
            fingerprint = digest(config, preprocessor, hashlib.file_digest(weights, "sha256").hexdigest())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the detector {name!r}: {error}") from error
    files = DetectorFiles(fingerprint, name, folder.absolute(), config, preprocessor)
    _require_libraries(*files.libraries)
    return files


def _require_libraries(*libraries: str) -> None:
    with suppress(ImportError):
        if all(map(find_spec, libraries)):
            return
    raise InputError(NEEDS_EXTRA)


def _read_settings(path: Path) -> dict[str, Any]:
    """The JSON object in a file, which is empty if there is no such file. Raises ValueError."""
    settings = json.loads(path.read_bytes()) if path.is_file() else {}
    if not isinstance(settings, dict):
        raise ValueError(f"{path.name} is not a JSON object")
    return settings


def _from_hub(name: str) -> Path:
    """The folder in Hugging Face's own cache that holds the named detector."""
    _require_libraries("huggingface_hub")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        folder = Path(snapshot_download(name, allow_patterns=list(FILES), local_files_only=True))
        if (folder / CONFIG_FILE).is_file() and (folder / WEIGHTS_FILE).is_file():
            return folder
    logging.getLogger("resight").info("Downloading the detector %s from Hugging Face. This is done only once.", name)
    try:
        return Path(snapshot_download(name, allow_patterns=list(FILES)))
    except Exception as error:  # the client passes on those of its HTTP library, which changes between its versions
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The detector {name!r} is not a folder, and cannot be downloaded from Hugging Face: {cause}\n"
            f"With no internet, copy its {CONFIG_FILE} and {WEIGHTS_FILE} into a folder, and give that with --detector."
        ) from error
