"""Running a detector's network on one picture, on a GPU where there is one.

The default detector runs as `detr.Detr`. Any other is left to the `transformers` library.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from threading import Lock
from typing import Any

import cv2
import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from resight.runtime.arrays import Floats, Pixels
from resight.runtime.errors import InputError
from resight.vision.detection.classes import animal_classes
from resight.vision.detection.detr import Detr
from resight.vision.detection.source import WEIGHTS_FILE, DetectorFiles

#: ImageNet's, for a detector that does not say how its input is normalised.
DEFAULT_MEAN = (0.485, 0.456, 0.406)
DEFAULT_STD = (0.229, 0.224, 0.225)
#: The least width and height of a picture, so that even a panorama has a row of features.
MIN_SIDE = 64

#: Takes a normalised picture, and returns each query's logits and its box as centre, width and height.
Forward = Callable[[Tensor], tuple[Tensor, Tensor]]


class Network:
    """A detector that is loaded. Several threads may use it at once."""

    def __init__(self, files: DetectorFiles, *, integers: bool = True) -> None:
        """Load the weights. Without `integers`, the backbone keeps to floats on every processor."""
        self._files = files
        has_gpu = torch.accelerator.is_available()
        self._device = torch.accelerator.current_accelerator() if has_gpu else torch.device("cpu")
        self._turn = Lock() if has_gpu else nullcontext()  # Apple's GPUs take one thread at a time
        labels = files.config.get("id2label") or {0: "animal", 1: "animal"}  # `transformers` leaves out its default
        self._label_count = len(labels)
        self._animals = animal_classes({int(number): label for number, label in labels.items()})
        if files.is_plain_detr:
            self._forward = self._load_detr(integers and not has_gpu)
        else:
            self._forward = self._load_with_transformers()

    def propose(self, pixels: Pixels, long_side: int) -> tuple[Floats, Floats]:
        """Return the candidates in RGB pixels: boxes (n, 4), and the confidence (n,) that each holds an animal.

        A box is its left, top, right and bottom, in fractions of the picture. The picture is scaled to `long_side`,
        unless the network takes only one size.
        """
        picture = self._normalised(self._resized(pixels, long_side))
        with self._turn, torch.inference_mode():
            logits, boxes = (output.float().cpu() for output in self._forward(picture.to(self._device)))
        if logits.shape[1] > self._label_count:  # one more class stands for no object, so the classes compete
            confidences = logits.softmax(dim=1)[:, self._animals].sum(dim=1)
        else:
            confidences = logits.sigmoid()[:, self._animals].amax(dim=1)
        centres, sizes = np.hsplit(boxes.numpy(), 2)
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2])
        return corners.clip(0, 1), confidences.numpy().clip(0, 1)

    def _load_detr(self, integers: bool) -> Forward:
        weights = load_file(self._files.folder / WEIGHTS_FILE)
        detr = Detr(
            self._files.config, {name: weight.to(self._device, torch.float32) for name, weight in weights.items()}
        )
        if integers:
            detr.backbone = detr.backbone.in_integers(self._normalised(_sample_picture()))
        return detr

    def _load_with_transformers(self) -> Forward:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        model, report = transformers.AutoModelForObjectDetection.from_pretrained(
            self._files.folder, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
        if report["missing_keys"]:  # the library would fill them with random numbers
            raise KeyError(min(report["missing_keys"]))
        model = model.to(self._device, torch.float32).eval()

        def forward(picture: Tensor) -> tuple[Tensor, Tensor]:
            output = model(pixel_values=picture.contiguous())
            return output.logits[0], output.pred_boxes[0]

        return forward

    def _resized(self, pixels: Pixels, long_side: int) -> Pixels:
        height, width, _ = pixels.shape
        scale = long_side / max(height, width)
        size: Any = self._files.preprocessor.get("size")
        if isinstance(size, dict) and {"width", "height"} <= size.keys():
            target = (size["width"], size["height"])
        else:
            target = (max(round(width * scale), MIN_SIDE), max(round(height * scale), MIN_SIDE))
        return np.asarray(cv2.resize(pixels, target, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR))

    def _normalised(self, pixels: Pixels) -> Tensor:
        """The picture as the network takes it: (1, 3, height, width), stored pixel by pixel."""
        expected = self._files.preprocessor
        picture = torch.from_numpy(pixels).float().div_(255)
        if expected.get("do_normalize", True):
            picture -= torch.tensor(expected.get("image_mean") or DEFAULT_MEAN)
            picture /= torch.tensor(expected.get("image_std") or DEFAULT_STD)
        return picture[None].permute(0, 3, 1, 2)


@lru_cache(maxsize=1)
def open_network(files: DetectorFiles) -> Network:
    """Return the detector's network, which has been tried on a blank picture. Raises `InputError`."""
    try:
        network = Network(files)
        network.propose(np.zeros((MIN_SIDE, MIN_SIDE, 3), np.uint8), MIN_SIDE)
    except KeyError as error:
        raise InputError(f"Cannot load the detector {files.name!r}, since it lacks {error}.") from error
    except (OSError, ValueError, TypeError, IndexError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"Cannot load the detector {files.name!r}: {cause}") from error
    return network


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """Within the block, each thread does PyTorch's work by itself, so that no result depends on the number of cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _sample_picture(side: int = 256, discs: int = 1500) -> Pixels:
    """Discs of every size that cover each other, which gives the edges and the contrast of an outdoor photo."""
    rng = np.random.default_rng(0)
    picture = np.full((side, side, 3), 110, np.uint8)
    for radius in np.geomspace(side / 3, 1, discs):
        colour = rng.normal(110, 30) + rng.normal(0, 8, 3)
        cv2.circle(
            picture, rng.integers(side, size=2).tolist(), round(radius), colour.tolist(), cv2.FILLED, cv2.LINE_AA
        )
    return picture
