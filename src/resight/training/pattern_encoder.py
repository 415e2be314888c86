"""Learning how to encode a species' descriptors: the second half of fitting a `PatternModel`. It needs no labels.

Each reference photo is distorted as another photo of its markings might be. A small network then learns to give a place
and its distorted copy the same code, and any two other places different ones. The loss is the contrastive one known as
InfoNCE. The network is a linear map plus one hidden layer, so its gradients are written out here, and training needs
no deep-learning library.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from resight.runtime.arrays import Floats
from resight.vision.chip import Chip
from resight.vision.distortion import Distorted, distort
from resight.vision.gradients import DESCRIPTOR_LENGTH, STEP, gradient_cells, read_descriptors
from resight.vision.pattern import SPACINGS, Window, cut_window, grid_levels
from resight.vision.pattern_model import ACTIVATION_STEP, PatternModel

Descriptors = NDArray[np.uint8]

#: The reference descriptors per photo and level. Every probe of every photo is compared with them all.
REFERENCES_PER_PHOTO = 110
#: The places per photo and level that are compared with their distorted copies.
PLACES_PER_PHOTO = 110
#: They are drawn in proportion to this power of the probability of markings, so that few lie on the background.
MARKINGS_POWER = 4

#: A code's length. Matching costs in proportion, and `products` needs a multiple of 4.
CODE_DIMENSIONS = 48
HIDDEN_UNITS = 96
#: Before whitening, this fraction of the mean variance is added to each axis, so that the weakest is not all noise.
WHITENING_RIDGE = 0.3

#: Each place is told from the others of its batch. A lower temperature attends more to the most alike of them.
BATCH_SIZE = 384
TEMPERATURE = 0.06
#: Fitting shows each place about so many times, within a number of steps beyond which nothing more was gained.
EPOCHS = 4
MAX_STEPS = 400
#: The settings of AdamW. The learning rate falls to 0 in a straight line.
LEARNING_RATE = 0.004
WEIGHT_DECAY = 0.05
MOMENT_DECAYS = (0.9, 0.999)

#: The largest weights of the linear map and of the hidden layer, once they are whole numbers. That is fine enough, and
#: yet keeps every sum exact in single precision.
MAX_PROJECTION_ENTRY = 1000
MAX_HIDDEN_ENTRY = 250


@dataclass(frozen=True)
class PhotoSamples:
    """The descriptors that one reference photo gives."""

    references: Descriptors  # (levels, `REFERENCES_PER_PHOTO`, 128) of random probes, repeated if they are too few
    twins: Descriptors  # (n, 2, 128): a place in the photo, and the same place in its distorted copy


class Network(NamedTuple):
    """The encoder's weights while it is fitted, or their gradients. It takes whitened descriptors."""

    linear: Floats  # (128, dimensions)
    hidden: Floats  # (128, units)
    biases: Floats  # (units,)
    output: Floats  # (units, dimensions)


def sample_photo(chip: Chip, pattern_model: PatternModel, rng: Generator) -> PhotoSamples:
    """Return the samples of one chip, whose markings the partial `pattern_model` finds."""
    window = cut_window(chip, pattern_model, pattern_model.markings(chip))
    distorted = distort(window.grey, rng)
    references = []
    twins = []
    for level, distorted_cells in zip(grid_levels(window), gradient_cells(distorted.grey, SPACINGS), strict=True):
        shuffled = rng.permutation(level.points[level.probes])
        references.append(read_descriptors(level.cells, np.resize(shuffled, REFERENCES_PER_PHOTO)))
        twins.append(_twin_descriptors(window, level.cells, distorted, distorted_cells, rng))
    return PhotoSamples(np.array(references), np.concatenate(twins))


def fit_encoder(pattern_model: PatternModel, samples: Sequence[PhotoSamples]) -> PatternModel:
    """Return the partial model completed with its encoder and its reference descriptors."""
    by_level = np.stack([photo.references for photo in samples], axis=1)  # (levels, photos, n, 128)
    descriptors = by_level.reshape(-1, DESCRIPTOR_LENGTH)
    twins = np.concatenate([photo.twins for photo in samples])
    centre = np.rint(descriptors.mean(axis=0)).astype(np.float32)
    with threadpool_limits(1):  # so that sums do not depend on the number of cores
        variances, axes = np.linalg.eigh(np.cov(descriptors.T))
        whitening = (axes / np.sqrt(variances + WHITENING_RIDGE * variances.mean() + 1)).astype(np.float32)
        network = fit_network((twins - centre) @ whitening)
        encoding_model = _with_encoder(pattern_model, network, centre, whitening)
    codes = encoding_model.encode(descriptors).reshape(*by_level.shape[:3], CODE_DIMENSIONS)
    return replace(encoding_model, reference_descriptors=codes)


def fit_network(twins: Floats) -> Network:
    """Return the network that best tells whitened twins (n, 2, 128) from other places. It starts as plain whitening."""
    rng = np.random.default_rng(0)
    network = Network(
        linear=np.eye(DESCRIPTOR_LENGTH, dtype=np.float32)[:, -CODE_DIMENSIONS:].copy(),  # the axes that vary most
        hidden=0.1 * rng.standard_normal((DESCRIPTOR_LENGTH, HIDDEN_UNITS), np.float32),
        biases=np.zeros(HIDDEN_UNITS, np.float32),
        output=np.zeros((HIDDEN_UNITS, CODE_DIMENSIONS), np.float32),
    )
    means = [np.zeros_like(weights) for weights in network]
    mean_squares = [np.zeros_like(weights) for weights in network]
    mean_decay, square_decay = MOMENT_DECAYS
    steps = min(EPOCHS * len(twins) // BATCH_SIZE, MAX_STEPS)
    for step in range(1, steps + 1):
        rate = LEARNING_RATE * (1 - (step - 1) / steps)
        _, gradients = contrastive_loss(network, twins[rng.integers(len(twins), size=BATCH_SIZE)])
        for weights, gradient, mean, mean_square in zip(network, gradients, means, mean_squares, strict=True):
            mean += (1 - mean_decay) * (gradient - mean)
            mean_square += (1 - square_decay) * (gradient**2 - mean_square)
            spread = np.sqrt(mean_square / (1 - square_decay**step)) + 1e-8
            weights -= rate * (mean / (1 - mean_decay**step) / spread + WEIGHT_DECAY * weights)
    return network


def contrastive_loss(network: Network, twins: Floats) -> tuple[float, Network]:
    """Return the cross-entropy of picking each place's twin from a batch (n, 2, 128), and its gradients."""
    count = len(twins)
    inputs = np.concatenate([twins[:, 0], twins[:, 1]])
    activations = np.maximum(inputs @ network.hidden + network.biases, 0)
    outputs = inputs @ network.linear + activations @ network.output
    lengths = np.linalg.norm(outputs, axis=1, keepdims=True) + 1e-6
    codes = outputs / lengths
    originals, copies = codes[:count], codes[count:]
    chances = softmax(originals @ copies.T / TEMPERATURE, axis=1)
    loss = float(-np.log(chances.diagonal()).mean())

    # The gradient with respect to each of those values, from the last to the first.
    of_similarities = (chances - np.eye(count, dtype=chances.dtype)) / (count * TEMPERATURE)
    of_codes = np.concatenate([of_similarities @ copies, of_similarities.T @ originals])
    of_outputs = (of_codes - codes * (of_codes * codes).sum(axis=1, keepdims=True)) / lengths
    of_sums = of_outputs @ network.output.T * (activations > 0)
    return loss, Network(inputs.T @ of_outputs, inputs.T @ of_sums, of_sums.sum(axis=0), activations.T @ of_outputs)


def _twin_descriptors(
    window: Window, cells: Floats, distorted: Distorted, distorted_cells: Floats, rng: Generator
) -> Descriptors:
    """Return the descriptors (n, 2, 128) of random markings on one level, in the window and in its distorted copy."""
    height, width = window.grey.shape
    rows, columns = cells.shape[:2]
    y = ((np.arange(rows) + 0.5) * height / rows).astype(int)
    x = ((np.arange(columns) + 0.5) * width / columns).astype(int)
    source_y = distorted.source_y[np.ix_(y, x)].ravel()
    source_x = distorted.source_x[np.ix_(y, x)].ravel()
    inside = np.flatnonzero((source_y >= 0) & (source_y < height - 1) & (source_x >= 0) & (source_x < width - 1))

    markings = window.markings[source_y[inside].astype(int) // STEP, source_x[inside].astype(int) // STEP]
    weights = (markings + 1.0) ** MARKINGS_POWER
    points = rng.choice(inside, min(PLACES_PER_PHOTO, len(inside)), replace=False, p=weights / weights.sum())
    source_rows = ((source_y[points] + 0.5) * rows / height).astype(int)
    source_columns = ((source_x[points] + 0.5) * columns / width).astype(int)
    originals = read_descriptors(cells, source_rows * columns + source_columns)
    return np.stack([originals, read_descriptors(distorted_cells, points)], axis=1)


def _with_encoder(pattern_model: PatternModel, network: Network, centre: Floats, whitening: Floats) -> PatternModel:
    """Return the model with the network as its encoder: in whole numbers, and taking raw descriptors."""
    linear = whitening @ network.linear
    hidden = whitening @ network.hidden
    code_scale = MAX_PROJECTION_ENTRY / abs(linear).max()
    hidden_scale = MAX_HIDDEN_ENTRY / abs(hidden).max()
    hidden_weights = np.rint(hidden_scale * hidden)
    half_step = ACTIVATION_STEP / 2  # activations are rounded down, and this makes that rounding to the nearest
    biases = np.rint(hidden_scale * network.biases - centre @ hidden_weights + half_step)
    return replace(
        pattern_model,
        centre=centre,
        projection=np.rint(code_scale * linear),
        encoder_input=np.vstack([hidden_weights, biases]),
        encoder_output=np.rint(code_scale * ACTIVATION_STEP / hidden_scale * network.output),
    )
