"""Describing a chip with a pretrained network, for `features=deep`.

Training fetches the network once and stores its bytes in the model. Verifying embeds each chip with it. PyTorch and
the other libraries are the optional extra `deep`, so they are imported only when a network is opened.
"""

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

from resight.runtime.arrays import Arrays, Floats, Learned, Pixels
from resight.runtime.errors import InputError
from resight.vision.chip import Chip

LIBRARIES = ("timm", "torch", "transformers")
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
#: ImageNet's conventions, for a network whose config does not say what input it expects. Those from timm do say.
DEFAULT_INPUT = {"input_size": (3, 224, 224), "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
#: Added to every patch's foreground weight, so that the weights can be normalised even under an empty mask.
MIN_PATCH_WEIGHT = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class Backbone(Learned):
    """A network as the bytes of its two files, so that a model keeps it whatever becomes of the source."""

    config: NDArray[np.uint8]
    weights: NDArray[np.uint8]


@lru_cache(maxsize=2)
def fetch_backbone(source: str) -> Backbone:
    """Return the network with that name on Hugging Face, or in a local folder with the same layout."""
    with TemporaryDirectory() as folder:
        _open_network(source).save_pretrained(folder)
        config = np.fromfile(Path(folder, CONFIG_FILE), np.uint8)
        weights = np.fromfile(Path(folder, WEIGHTS_FILE), np.uint8)
    return Backbone(config, weights)


def embed(chip: Chip, backbone: Backbone) -> Arrays:
    """Return the network's description of a chip, as three arrays.

    - `whole` (n,): a unit vector for the whole chip.
    - `patches` (side², n): a unit vector for each patch of a square grid, row by row.
    - `weights` (side²,): the foreground probability of each patch.
    """
    network = _ready_network(backbone)  # first, since it explains a missing PyTorch to the user
    import torch

    batch = _input_batch(chip.pixels, network.config)
    with torch.inference_mode():
        output = network(pixel_values=torch.tensor(batch, dtype=torch.float32, device=network.device))
    whole = output.pooler_output.cpu().numpy().ravel()
    patches = _patch_vectors(output.last_hidden_state[0].cpu().numpy())
    side = isqrt(len(patches))
    weights = cv2.resize(chip.foreground, (side, side), interpolation=cv2.INTER_AREA).ravel() + MIN_PATCH_WEIGHT
    return {"whole": _unit_vectors(whole), "patches": _unit_vectors(patches), "weights": weights}


def _input_batch(pixels: Pixels, config: Any) -> Floats:
    """Return the pixels as a batch of one, (1, 3, side, side), resized and normalised as the network expects."""
    expected: dict[str, Any] = DEFAULT_INPUT | (getattr(config, "pretrained_cfg", None) or {})
    side = expected["input_size"][-1]
    square = cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)
    normalised = (square / 255 - expected["mean"]) / expected["std"]
    return normalised.transpose(2, 0, 1)[None]


def _patch_vectors(hidden_state: Floats) -> Floats:
    """Return (side², n) patch vectors from the last layer of a convolutional network or of a transformer."""
    has_channels_first = hidden_state.ndim == 3 and hidden_state.shape[1] == hidden_state.shape[2]
    if has_channels_first:
        hidden_state = hidden_state.transpose(1, 2, 0)
    tokens = hidden_state.reshape(-1, hidden_state.shape[-1])
    patch_count = isqrt(len(tokens)) ** 2
    return tokens[-patch_count:]  # a transformer's class and register tokens come before its patches


def _unit_vectors(vectors: Floats) -> NDArray[np.float16]:
    """Return the vectors scaled to length 1, in half precision to keep the cache small."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return (vectors / (lengths + 1e-9)).astype(np.float16)


@lru_cache(maxsize=2)
def _ready_network(backbone: Backbone) -> Any:
    """Return the backbone as a PyTorch module in evaluation mode, on the accelerator if there is one."""
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        backbone.config.tofile(Path(folder, CONFIG_FILE))
        backbone.weights.tofile(Path(folder, WEIGHTS_FILE))
        return _on_accelerator(_open_network(folder))


@lru_cache(maxsize=1)
def ready_network_at(source: str) -> Any:
    """Return the network at a name or folder, in evaluation mode and on the accelerator if there is one."""
    return _on_accelerator(_open_network(source))


def _on_accelerator(network: Any) -> Any:
    import torch

    device = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else "cpu"
    return network.to(device).eval()


def _open_network(source: str) -> Any:
    """Return the image network at a name or folder, without running any code from it. Raises `InputError`."""
    if not all(find_spec(library) for library in LIBRARIES):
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
