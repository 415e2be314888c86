"""DETR's backbone, a ResNet, which is where a detector spends most of its time.

Its batch norms are frozen, so each is folded into the convolution before it. On an x86 processor the convolutions then
run on 8-bit integers, which takes less than half as long. Tensors are (1, channels, height, width), stored pixel by
pixel, as the fastest kernels want them.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import count
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional

BATCH_NORM_EPSILON = 1e-5
#: The largest weight, as an integer. Processors without VNNI add two products of a weight and an activation in 16 bits,
#: which overflows beyond this. So one rounding of the weights suits all processors.
MAX_WEIGHT = 63
#: The largest activation, as an integer, and the one that stands for 0 where activations can be negative.
MAX_LEVEL = 255
MIDDLE_LEVEL = 128
#: For each stage, the range of a layer's integers over its largest activation in the sample picture. The later stages
#: respond to objects, of which that picture has none. More would round every activation more coarsely.
HEADROOM = (1.3, 1.2, 1.6, 2.5)
#: oneDNN wants a layer's weights laid out for the size of its input. It converts any others on every call, which takes
#: far longer than the convolution. So they are kept for this many sizes: two looks at photos of two shapes.
KEPT_LAYOUTS = 4
#: The integers' features must correlate this well with the floats' on the sample picture, or the floats are used.
MIN_AGREEMENT = 0.9


class Layer(Protocol):
    """A convolution, in either arithmetic."""

    def __call__(self, inputs: Any, shortcut: Any = None) -> Any:
        """Return the convolution of `inputs`, plus the `shortcut`, which may be overwritten."""


@dataclass
class FloatLayer:
    """A convolution with its batch norm folded in, and its ReLU if it has one."""

    weight: Tensor
    bias: Tensor
    stride: int
    has_relu: bool

    def __call__(self, inputs: Tensor, shortcut: Tensor | None = None) -> Tensor:
        """Return the convolution of `inputs`, plus the `shortcut`."""
        outputs = functional.conv2d(inputs, self.weight, self.bias, self.stride, self.weight.shape[-1] // 2)
        if shortcut is not None:
            outputs += shortcut
        return outputs.relu_() if self.has_relu else outputs


class Levels(NamedTuple):
    """Activations as bytes. Each stands for `(level - zero) * step`."""

    levels: Tensor
    step: float
    zero: int = 0


class IntegerLayer:
    """A `FloatLayer` that takes and gives `Levels`, by the kernels of oneDNN."""

    def __init__(self, layer: FloatLayer, peak: float) -> None:
        """Round the layer's weights. `peak` is the magnitude of the largest output that has to fit."""
        self._weight_steps = layer.weight.abs().amax((1, 2, 3)).clamp(min=1e-12) / MAX_WEIGHT
        self._weight_zeros = torch.zeros_like(self._weight_steps, dtype=torch.long)
        self._bias = layer.bias
        self._activation = "relu" if layer.has_relu else "none"
        self._zero = 0 if layer.has_relu else MIDDLE_LEVEL
        self._step = peak / (MAX_LEVEL - self._zero)
        padding = layer.weight.shape[-1] // 2
        self._geometry = ([layer.stride] * 2, [padding] * 2, [1, 1], 1)  # stride, padding, dilation and groups
        rounded = (layer.weight / self._weight_steps[:, None, None, None]).round_().to(torch.int8).contiguous()
        lay_out = partial(torch.ops.onednn.qconv_prepack, rounded, self._weight_steps, 1.0, 0, *self._geometry)
        self._weight_for_shape = lru_cache(KEPT_LAYOUTS)(lay_out)

    def __call__(self, inputs: Levels, shortcut: Levels | None = None) -> Levels:
        """Return the convolution of `inputs`, plus the `shortcut`, which is overwritten."""
        convolve = torch.ops.onednn.qconv2d_pointwise
        operands = (*inputs, self._weight_for_shape(inputs.levels.shape), self._weight_steps, self._weight_zeros)
        settings = (self._bias, *self._geometry, self._step, self._zero, None)
        if shortcut is None:
            levels = convolve.default(*operands, *settings, self._activation, [], "")
        else:
            addition = (shortcut.step, shortcut.zero, "sum", 1.0)
            levels = convolve.binary(*operands, shortcut.levels, *settings, *addition, self._activation, [], "")
        return Levels(levels, self._step, self._zero)


@dataclass(frozen=True)
class Block:
    """A residual block: a chain of layers, whose last one adds the block's input."""

    chain: tuple[Layer, ...]
    projection: Layer | None  # brings the input to the output's shape, where the two differ
    stage: int  # from 0. Each further stage halves the width and the height

    def __call__(self, inputs: Any) -> Any:
        """Return the block's output."""
        shortcut = self.projection(inputs) if self.projection else inputs
        for layer in self.chain[:-1]:
            inputs = layer(inputs)
        return self.chain[-1](inputs, shortcut)

    def with_layers(self, convert: Callable[[Any], Layer]) -> "Block":
        """Return a block like this one, with each layer replaced by what `convert` makes of it."""
        projection = convert(self.projection) if self.projection else None
        return Block(tuple(map(convert, self.chain)), projection, self.stage)


@dataclass(frozen=True)
class ResNet:
    """Turns a normalised picture into its features, at a 32nd of its width and height."""

    stem: FloatLayer
    blocks: tuple[Block, ...]
    stem_step: float | None = None  # of the `Levels` that the blocks take. None if they take floats

    @classmethod
    def from_weights(cls, weights: Mapping[str, Tensor]) -> "ResNet":
        """Return the network of bottleneck blocks whose weights these are, under the names that timm gives them."""
        blocks = []
        for stage in range(len(HEADROOM)):
            for number in count():
                name = f"layer{stage + 1}.{number}"
                if f"{name}.conv1.weight" not in weights:
                    break
                blocks.append(_bottleneck(weights, name, stage, stride=2 if stage > 0 and number == 0 else 1))
        return cls(_folded(weights, "conv1", "bn1", stride=2), tuple(blocks))

    def __call__(self, picture: Tensor) -> Tensor:
        """Return the features of a picture."""
        features = self._stem_features(picture)
        if self.stem_step:
            levels = features.div_(self.stem_step).round_().clamp_(max=MAX_LEVEL).to(torch.uint8)
            features = Levels(levels, self.stem_step)
        for block in self.blocks:
            features = block(features)
        return features.levels * features.step if self.stem_step else features

    def in_integers(self, sample: Tensor) -> "ResNet":
        """Return this network in 8-bit arithmetic, or as it is where that would be slow, would fail or would be wrong.

        The `sample` picture sets the range of each layer's outputs, and then tests the result.
        """
        if not _has_integer_kernels():
            return self
        try:
            rounded, expected = self._rounded(sample)
            features = rounded(sample)
        except (AttributeError, RuntimeError):  # these kernels are not public, so PyTorch may change them
            return self
        agreement = torch.corrcoef(torch.stack([features.flatten(), expected.flatten()]))[0, 1]
        return rounded if agreement >= MIN_AGREEMENT else self

    def _rounded(self, sample: Tensor) -> tuple["ResNet", Tensor]:
        """This network with `IntegerLayer`s, and the features that the floats give for the sample."""
        peaks: dict[int, float] = {}

        def measuring(layer: FloatLayer) -> Layer:
            def run(inputs: Tensor, shortcut: Tensor | None = None) -> Tensor:
                outputs = layer(inputs, shortcut)
                peaks[id(layer)] = _peak(outputs)
                return outputs

            return run

        def rounded(headroom: float, layer: FloatLayer) -> Layer:
            return IntegerLayer(layer, headroom * peaks[id(layer)])

        features = self._stem_features(sample)
        stem_step = HEADROOM[0] * _peak(features) / MAX_LEVEL
        blocks = []
        for block in self.blocks:
            features = block.with_layers(measuring)(features)
            blocks.append(block.with_layers(partial(rounded, HEADROOM[block.stage])))
        return ResNet(self.stem, tuple(blocks), stem_step), features

    def _stem_features(self, picture: Tensor) -> Tensor:
        return functional.max_pool2d(self.stem(picture), kernel_size=3, stride=2, padding=1)


def _has_integer_kernels() -> bool:
    """Whether this processor, and this build of PyTorch, convolve integers quickly. ARM processors keep to floats."""
    is_recent_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return bool(is_recent_x86 and torch.backends.mkldnn.is_available())


def _bottleneck(weights: Mapping[str, Tensor], name: str, stage: int, stride: int) -> Block:
    chain = (
        _folded(weights, f"{name}.conv1", f"{name}.bn1"),
        _folded(weights, f"{name}.conv2", f"{name}.bn2", stride),
        _folded(weights, f"{name}.conv3", f"{name}.bn3"),
    )
    if f"{name}.downsample.0.weight" not in weights:
        return Block(chain, None, stage)
    projection = _folded(weights, f"{name}.downsample.0", f"{name}.downsample.1", stride, has_relu=False)
    return Block(chain, projection, stage)


def _folded(
    weights: Mapping[str, Tensor], convolution: str, norm: str, stride: int = 1, has_relu: bool = True
) -> FloatLayer:
    """The one layer that does what the named convolution and batch norm do."""
    gain = weights[f"{norm}.weight"] * (weights[f"{norm}.running_var"] + BATCH_NORM_EPSILON).rsqrt()
    weight = weights[f"{convolution}.weight"] * gain[:, None, None, None]
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * gain
    return FloatLayer(weight.contiguous(memory_format=torch.channels_last), bias, stride, has_relu)


def _peak(activations: Tensor) -> float:
    """The largest magnitude among the activations. It is above 0, so that it can be divided by."""
    return max(float(activations.abs().max()), 1e-6)
