"""Learning where a species' markings are, and in which colours: the first half of fitting a `PatternModel`.

Nobody labels where an animal's markings are. But where keypoints match consistently between two photos of one animal,
there must be markings. So `sample_pair` takes samples from such a pair, and `fit_markings` fits the scale, the colour
projection and the network to them. `pattern_encoder` completes the model, and `pattern_models` chooses the photos
for both.

Positions are complex numbers x + iy, in chip sides, so that one multiplication zooms and turns a patch.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from scipy.linalg import eigh
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from resight.features.matching.correspondences import Correspondences, neighbourhood_support
from resight.runtime.arrays import Floats
from resight.vision.chip import Chip
from resight.vision.pattern_model import PatternModel, markings_cues

#: A correspondence is trusted above this neighbourhood support. Less would give more samples, and more false ones.
MIN_SUPPORT = 0.15
#: A pair with fewer trusted correspondences gives none, since so few can agree by chance.
MIN_TRUSTED = 8
#: The most correspondences that one pair gives, so that easy pairs do not drown out hard ones.
MAX_TRUSTED = 30
#: So many points per photo are taken for markings on its foreground alone, so that there are samples without matches.
FOREGROUND_POINTS = 3

#: Colours are compared in a patch of 11 × 11 samples around each end of a correspondence, 1/300 of a side apart.
PATCH_OFFSETS = (np.arange(-5, 6) + 1j * np.arange(-5, 6)[:, None]).ravel() / 300
#: Grey levels added to a patch's contrast before dividing by it, so that a blank patch's noise is not magnified.
PATCH_CONTRAST_FLOOR = 2
#: The colour projection starts out grey, with the weight of so many pixels. That decides only if there are few samples.
GREY_PRIOR_PIXELS = 500
#: This fraction of the colours' variance is added to each channel, against mixes that cancel nearly all contrast.
COLOUR_RIDGE = 0.004

#: Patterns are described at this multiple of the median chip's side, since thin markings need all its detail.
SIDE_ZOOM = 16 / 15

#: The network is small and strongly regularised, because it runs on every chip and its labels are noisy.
HIDDEN_UNITS = 24
WEIGHT_DECAY = 0.3
LEARNING_RATE = 0.004
BATCH_SIZE = 200
#: Fitting shows the network about so many examples, within these numbers of epochs, so its time hardly varies.
EXAMPLES_SHOWN = 300_000
EPOCH_LIMITS = (10, 200)
#: Added to each cue's standard deviation before dividing by it, for cues that hardly vary, as colour does at night.
CUE_DEVIATION_FLOOR = 0.02


@dataclass(frozen=True)
class PairSamples:
    """The training samples from two photos of one animal."""

    side: float  # the second chip's side, in pixels
    on_markings: Floats  # (n, cues) at the trusted correspondences, and at a few foreground points
    anywhere: Floats  # (n, cues) at as many random places
    colour_products: Floats  # (6, 6) summed products of red, green and blue at the correspondences' two ends


def sample_pair(chips: Sequence[Chip], correspondences: Correspondences, rng: Generator) -> PairSamples:
    """Return the samples from the two chips of a positive pair, given their keypoint correspondences."""
    first, second = chips
    trusted = _trusted(correspondences, rng)
    first_markings, first_anywhere = _sample_cues(first, trusted.source, rng)
    second_markings, second_anywhere = _sample_cues(second, trusted.target, rng)

    first_colours = _patch_colours(first, trusted.source, np.ones_like(trusted.factor))
    second_colours = _patch_colours(second, trusted.target, trusted.factor)
    colours = np.hstack([first_colours, second_colours])
    return PairSamples(
        side=_side(second),
        on_markings=np.vstack([first_markings, second_markings]),
        anywhere=np.vstack([first_anywhere, second_anywhere]),
        colour_products=np.einsum("ni,nj->ij", colours, colours),
    )


def fit_markings(samples: Sequence[PairSamples]) -> PatternModel:
    """Return a partial pattern model: its scale, colour projection and network. `fit_encoder` fills in the rest."""
    with threadpool_limits(1):  # so that sums do not depend on the number of cores
        colour_projection = _fit_colour_projection(samples)
        hidden, output = _fit_network(samples)
    median_side = np.median([pair.side for pair in samples])
    unfitted = np.zeros(0, np.int8)
    return PatternModel(
        side=np.array(round(SIDE_ZOOM * median_side)),
        colour_projection=colour_projection,
        hidden=hidden,
        output=output,
        centre=unfitted,
        projection=unfitted,
        reference_descriptors=unfitted,
    )


def _trusted(correspondences: Correspondences, rng: Generator) -> Correspondences:
    """Return a random few of the well-supported correspondences, or none if there are not enough of those."""
    supported = np.flatnonzero(neighbourhood_support(correspondences) > MIN_SUPPORT)
    count = MAX_TRUSTED if len(supported) >= MIN_TRUSTED else 0
    return correspondences.take(rng.permutation(supported)[:count])


def _side(chip: Chip) -> float:
    """Return the side of a square with the chip's area, in pixels."""
    height, width = chip.pixels.shape[:2]
    return np.sqrt(height * width)


def _sample_cues(chip: Chip, points: Floats, rng: Generator) -> tuple[Floats, Floats]:
    """Return the cues at the complex `points` and at a few foreground places, and those at as many random places."""
    grid = markings_cues(chip)
    grid_size = np.array(grid.shape[1::-1])
    all_cues = grid.reshape(-1, grid.shape[2])

    pixel_xy = np.column_stack([points.real, points.imag]) * _side(chip)
    x, y = np.clip(pixel_xy / chip.pixels.shape[1::-1] * grid_size, 0, grid_size - 1).astype(int).T
    weights = cv2.resize(chip.foreground, grid_size.tolist()).ravel().astype(float) ** 2 + 1e-9
    on_foreground = rng.choice(all_cues, FOREGROUND_POINTS, p=weights / weights.sum())
    on_markings = np.vstack([grid[y, x], on_foreground])
    return on_markings, rng.choice(all_cues, len(on_markings))


def _patch_colours(chip: Chip, points: Floats, factors: Floats) -> Floats:
    """Return the colours (n × 121, 3) of a patch around each point, which is zoomed and turned by that point's factor.

    Each patch is centred and divided by its contrast, so that the light does not matter.
    """
    height, width = chip.pixels.shape[:2]
    places = (points[:, None] + PATCH_OFFSETS * factors[:, None]) * _side(chip)
    rows = np.clip(places.imag, 0, height - 1).astype(int)
    columns = np.clip(places.real, 0, width - 1).astype(int)
    patches = chip.pixels[rows, columns].astype(float)
    patches -= patches.mean(axis=1, keepdims=True)
    contrast = np.sqrt(np.square(patches).mean(axis=(1, 2), keepdims=True))
    return (patches / (contrast + PATCH_CONTRAST_FLOOR)).reshape(-1, 3)


def _fit_colour_projection(samples: Sequence[PairSamples]) -> Floats:
    """Return the mix (3,) of red, green and blue that correlates best between the two ends of the correspondences.

    That is the leading generalised eigenvector of the covariance across photos against the covariance within them.
    """
    grey_products = np.full((6, 6), 1 / 3)
    products = sum(pair.colour_products for pair in samples) + GREY_PRIOR_PIXELS * grey_products
    within = products[:3, :3] + products[3:, 3:]
    across = products[:3, 3:] + products[3:, :3]
    _, vectors = eigh(across, within + COLOUR_RIDGE * np.trace(within) * np.eye(3))
    leading = vectors[:, -1]
    return leading * np.sign(leading.sum())  # an eigenvector's sign is arbitrary, and light should stay light


def _fit_network(samples: Sequence[PairSamples]) -> tuple[Floats, Floats]:
    """Return the `hidden` and `output` weights of a network that tells places on markings from random ones."""
    on_markings = np.vstack([pair.on_markings for pair in samples])
    anywhere = np.vstack([pair.anywhere for pair in samples])
    examples = np.vstack([on_markings, anywhere])
    is_on_markings = np.arange(len(examples)) < len(on_markings)
    mean = examples.mean(axis=0)
    deviation = examples.std(axis=0) + CUE_DEVIATION_FLOOR

    network = MLPClassifier(
        hidden_layer_sizes=(HIDDEN_UNITS,),
        alpha=WEIGHT_DECAY,
        learning_rate_init=LEARNING_RATE,
        batch_size=min(BATCH_SIZE, len(examples)),
        max_iter=int(np.clip(EXAMPLES_SHOWN / len(examples), *EPOCH_LIMITS)),
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit((examples - mean) / deviation, is_on_markings)

    # The standardisation moves into the first layer, so that the stored network takes raw cues.
    hidden_weights, output_weights = network.coefs_
    hidden_bias, output_bias = network.intercepts_
    hidden = np.vstack([hidden_weights / deviation[:, None], hidden_bias - (mean / deviation) @ hidden_weights])
    return hidden, np.append(output_weights, output_bias)
