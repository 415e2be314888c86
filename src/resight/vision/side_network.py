"""A closer look at left and right, with a pretrained network, for photos whose edges and texture leave it open.

The network is used only if it is on this machine already, and is never downloaded from here. No model stores what is
learned with it, so scoring needs neither the network nor PyTorch.
"""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np

from resight.data.annotation import Annotation
from resight.runtime.arrays import Arrays, Floats, Pixels
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import computing, run_all
from resight.vision.backbone import CONFIG_FILE, DEFAULT_INPUT, LIBRARIES, WEIGHTS_FILE, ready_network_at
from resight.vision.chip import cut_chip
from resight.vision.side_description import CHIP_SIZE, pooled, unit

NETWORK = "facebook/dinov2-small"
HOW_TO_GET_IT = f"install the extra `deep`, and run `hf download {NETWORK} {CONFIG_FILE} {WEIGHTS_FILE}`"

#: Part of the cache keys. Raise it whenever `_asymmetry` comes to give other numbers.
CACHE_VERSION = 1
#: The network sees a chip as so many columns and rows of patches, each of so many pixels a side.
PATCH_GRID = (12, 8)
PATCH_PIXELS = 14
#: The patches are pooled into so many columns and rows of cells. On nyala and tigers, more do no better.
CELL_GRID = (4, 2)


def find_network() -> Path | None:
    """Return the network's folder in Hugging Face's cache, or None if it or the libraries to run it are missing."""
    if not all(find_spec(library) for library in (*LIBRARIES, "huggingface_hub")):
        return None
    from huggingface_hub import try_to_load_from_cache

    weights = try_to_load_from_cache(NETWORK, WEIGHTS_FILE)
    if not isinstance(weights, str):
        return None
    folder = Path(weights).parent
    return folder if (folder / CONFIG_FILE).is_file() else None


def network_asymmetries(annotations: Sequence[Annotation], network: Path, cache: Cache) -> Floats:
    """Return how each chip differs from its mirror image as the network sees them, (n, length), at length 1."""
    with computing(workers=1):  # the network is too large to send, and uses every core or the GPU by itself
        described = run_all(partial(_cached, network=network, cache=cache), annotations, "Looking closer at the sides")
    return np.array([each["sideways"] for each in described], float)


def _cached(annotation: Annotation, network: Path, cache: Cache) -> Arrays:
    key = digest(CACHE_VERSION, network.name, annotation.key)  # the folder is named after the network's revision
    return cache.fetch("network asymmetries", key, lambda: _asymmetry(cut_chip(annotation, CHIP_SIZE).pixels, network))


def _asymmetry(pixels: Pixels, folder: Path) -> Arrays:
    import torch

    network = ready_network_at(str(folder))
    columns, rows = PATCH_GRID
    resized = cv2.resize(pixels, (columns * PATCH_PIXELS, rows * PATCH_PIXELS), interpolation=cv2.INTER_AREA)
    channels = ((resized / 255 - DEFAULT_INPUT["mean"]) / DEFAULT_INPUT["std"]).transpose(2, 0, 1)
    both_ways = torch.tensor(np.stack([channels, channels[..., ::-1]]), dtype=torch.float32, device=network.device)
    with torch.inference_mode():
        tokens = network(pixel_values=both_ways).last_hidden_state.cpu().numpy()
    as_given, mirrored = tokens[:, -columns * rows :].reshape(2, rows, columns, -1)  # the class token comes first
    return {"sideways": unit(pooled(as_given - mirrored, CELL_GRID).ravel()).astype(np.float16)}
