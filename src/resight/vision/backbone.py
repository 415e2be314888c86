"""Descriptions from a pretrained network, for `features=deep`. Its libraries are the optional extra `deep`."""

from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from math import isqrt
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from resight.runtime.arrays import Arrays, Learned
from resight.runtime.errors import InputError
from resight.vision.chip import Chip

LIBRARIES = ("timm", "torch", "transformers")
FILES = {"config": "config.json", "weights": "model.safetensors"}
#: What a network expects where, unlike timm's, its config does not say.
USUAL_INPUT = {"input_size": (3, 224, 224), "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


@dataclass(frozen=True, eq=False, repr=False)
class Backbone(Learned):
    """The bytes of `FILES`, so that a model keeps its network whatever becomes of the source."""

    config: NDArray[np.uint8]
    weights: NDArray[np.uint8]


@lru_cache(maxsize=2)
def fetch_backbone(source: str) -> Backbone:
    """From a name on Hugging Face, or a folder in that layout."""
    with TemporaryDirectory() as folder:
        _open(source).save_pretrained(folder)
        return Backbone(**{part: np.fromfile(Path(folder, name), np.uint8) for part, name in FILES.items()})


def embed(chip: Chip, backbone: Backbone) -> Arrays:
    """Unit vectors for the `whole` chip and for its `patches` (side², n), and the foreground `weights` of those."""
    network = _network(backbone)
    import torch

    expects: dict[str, Any] = USUAL_INPUT | (getattr(network.config, "pretrained_cfg", None) or {})
    square = cv2.resize(chip.pixels, (expects["input_size"][-1],) * 2, interpolation=cv2.INTER_AREA)
    image = ((square / 255 - expects["mean"]) / expects["std"]).transpose(2, 0, 1)[None]
    with torch.inference_mode():
        output = network(pixel_values=torch.tensor(image, dtype=torch.float32, device=network.device))
    grid = output.last_hidden_state[0].cpu().numpy()
    if grid.ndim == 3 and grid.shape[1] == grid.shape[2]:  # a convolutional network's channels come first
        grid = grid.transpose(1, 2, 0)
    tokens = grid.reshape(-1, grid.shape[-1])
    side = isqrt(len(tokens))
    patches = tokens[-(side**2) :]  # a transformer's class and register tokens precede them
    weights = cv2.resize(chip.foreground, (side, side), interpolation=cv2.INTER_AREA).ravel() + 1e-3
    vectors = {"whole": output.pooler_output.cpu().numpy().ravel(), "patches": patches}
    units = {name: each / (np.linalg.norm(each, axis=-1, keepdims=True) + 1e-9) for name, each in vectors.items()}
    return {name: each.astype(np.float16) for name, each in units.items()} | {"weights": weights}


@lru_cache(maxsize=2)
def _network(backbone: Backbone) -> Any:
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        for part, name in FILES.items():
            getattr(backbone, part).tofile(Path(folder, name))
        network = _open(folder)
    import torch

    return network.to(torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu").eval()


def _open(source: str) -> Any:
    if not all(map(find_spec, LIBRARIES)):
        raise InputError("features=deep needs PyTorch. Run `make deep`, or install resight with the extra [deep].")
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        network = transformers.AutoModel.from_pretrained(source, trust_remote_code=False).float()
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the backbone {source!r}: {str(error).splitlines()[0]}") from error
    if network.main_input_name != "pixel_values":
        raise InputError(f"The backbone {source!r} does not take images.")
    return network
