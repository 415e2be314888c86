"""Describing what changes when a chip is mirrored, which is all that tells a left flank from a right one.

The chip is squeezed to a fixed size, and each cell of a grid gets histograms of its edges and its texture. Those of the
mirror image are the same numbers in another order. Their difference leaves out whatever is the same on both sides, such
as the species and the light, and it changes its sign exactly when the animal turns round.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import cv2
import numpy as np

from resight.data.annotation import Annotation
from resight.runtime.arrays import Arrays, Floats, Indices, Pixels
from resight.runtime.cache import Cache, digest
from resight.runtime.workers import run_all
from resight.vision.chip import cut_chip

#: Part of the cache keys. Stored side models depend on what is computed here, so any change needs a new version, with
#: this one kept for them.
DESCRIPTION_VERSION = 1

#: The width and height to which a chip is squeezed. Stripes and spots still show, and a chip takes milliseconds.
SIZE = (192, 128)
#: The chip is cut a little larger than that, so that squeezing a long one seldom has to enlarge it.
CHIP_SIZE = 176
#: Local binary patterns are read at this size, where a marking is a few pixels wide.
PATTERN_SIZE = (96, 64)
#: Maps of colour and of texture have this size, at which they show the animal's outline and not its markings.
MAP_SIZE = (48, 32)
#: Columns and rows of cells. Patterns have many bins, and so need larger cells to fill them.
EDGE_GRID = (12, 8)
PATTERN_GRID = (6, 4)
#: Bins for the direction of an edge.
DIRECTIONS = 8
#: Added to a cell's total, as a fraction of the mean total, so that the noise of an empty cell is not blown up.
EMPTY_CELL_FLOOR = 0.1
#: Added to a grey level before its logarithm, so that the noise in deep shadow is no texture.
SHADOW_FLOOR = 8
#: Added to the energy of a texture before its logarithm. It is about that of a photo's noise.
ENERGY_FLOOR = 1e-3
#: So many photos are worth the cost of sending work to another process.
BATCH = 64

#: A pixel's eight neighbours, clockwise from the top, as the row and column in a window of 3 by 3.
_NEIGHBOURS = ((0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0))


class Asymmetries(NamedTuple):
    """How n chips differ from their mirror images. Each vector has length 1, or is zero for a blank chip."""

    sideways: Floats  # (n, length) from the image with left and right swapped
    vertical: Floats  # (n, a shorter length) from the image upside down, whichever way the animal faces
    left_rise: Floats  # (n,) from -1 to 1: how much higher the texture lies at the chip's left end than at its right


def describe_asymmetries(annotations: Sequence[Annotation], cache: Cache) -> Asymmetries:
    """Return the asymmetries of one or more annotations. Each is computed once, and then comes from the cache."""
    described = run_all(partial(describe_asymmetry, cache=cache), annotations, "Telling left from right", BATCH)
    return Asymmetries(*(np.array([each[name] for each in described], np.float32) for name in Asymmetries._fields))


def describe_asymmetry(annotation: Annotation, cache: Cache) -> Arrays:
    """Return the `asymmetry` of an annotation's chip, from the cache if it is there."""
    key = digest(DESCRIPTION_VERSION, annotation.key)
    return cache.fetch("asymmetries", key, lambda: asymmetry(cut_chip(annotation, CHIP_SIZE).pixels))


def asymmetry(pixels: Pixels) -> Arrays:
    """Return one RGB chip's row of each field of `Asymmetries`, in half precision to keep the cache small."""
    pixels = _resized(pixels, SIZE)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32)
    edges = _edge_histograms(grey, signed=False)
    textures = _texture_maps(grey)

    kinds = [
        _sideways_difference(edges, _mirrored_directions(signed=False)),
        _pattern_difference(grey),
        _outline_difference(textures, signed=True),
        _outline_difference(_colour_maps(pixels), signed=False),
    ]
    arrays = {
        "sideways": unit(np.concatenate([unit(kind) for kind in kinds])),  # each kind weighs the same
        "vertical": unit(_vertical_difference(edges)),
        "left_rise": _left_rise(np.mean(textures, axis=0)),
    }
    return {name: np.asarray(array, np.float16) for name, array in arrays.items()}


def _outline_difference(maps: Sequence[Floats], signed: bool) -> Floats:
    """Return the sideways differences of the edges in some maps, one after the other."""
    mirrored = _mirrored_directions(signed)
    return np.concatenate([_sideways_difference(_edge_histograms(each, signed), mirrored) for each in maps])


def _vertical_difference(edges: Floats) -> Floats:
    """Return the edge histograms of the chip and its mirror image together, less the same upside down."""
    mirrored = _mirrored_directions(signed=False)  # an edge slants the other way after either flip
    both_ways = edges + edges[:, ::-1, mirrored]
    difference = both_ways - both_ways[::-1, :, mirrored]
    rows, columns, _ = edges.shape
    return difference[: rows // 2, : columns // 2].ravel()


def _left_rise(texture: Floats) -> Floats:
    """Return the correlation of a map's sideways difference with a saddle that is high at the top left."""
    height, width = texture.shape
    saddle = np.outer(np.linspace(1, -1, height), np.linspace(1, -1, width))
    return np.asarray(unit((texture - texture[:, ::-1]).ravel()) @ unit(saddle.ravel()))


def _texture_maps(grey: Floats) -> list[Floats]:
    """Return the log energy of the changes along the rows, and of those along the columns. A coat has much of both."""
    smooth = cv2.GaussianBlur(np.log(grey + SHADOW_FLOOR), (0, 0), 0.7)
    gradients = [cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1)]
    energies = [cv2.GaussianBlur(_resized(gradient**2, MAP_SIZE), (0, 0), 0.8) for gradient in gradients]
    return [np.log(energy + ENERGY_FLOOR) for energy in energies]


def _colour_maps(pixels: Pixels) -> list[Floats]:
    """Return the two colour channels of Lab. In an infrared photo they are flat, and add nothing."""
    lab = cv2.cvtColor(_resized(pixels, MAP_SIZE), cv2.COLOR_RGB2Lab).astype(np.float32)
    return [lab[..., 1], lab[..., 2]]


def _edge_histograms(image: Floats, signed: bool) -> Floats:
    """Return the root of each cell's histogram of gradient directions, (rows, columns, `DIRECTIONS`).

    If it is `signed`, an edge from dark to light differs from one from light to dark.
    """
    along_rows = cv2.Sobel(image, cv2.CV_32F, 1, 0, ksize=1)
    along_columns = cv2.Sobel(image, cv2.CV_32F, 0, 1, ksize=1)
    strength = cv2.magnitude(along_rows, along_columns).ravel()
    turn = 2 * np.pi if signed else np.pi
    position = np.arctan2(along_columns, along_rows).ravel() * (DIRECTIONS / turn)

    # Each pixel votes for the two bins that its direction lies between.
    lower = np.floor(position)
    upper_share = position - lower
    lower_bin = lower.astype(int) % DIRECTIONS
    votes = np.zeros((image.size, DIRECTIONS), np.float32)
    pixel = np.arange(image.size)
    votes[pixel, lower_bin] = strength * (1 - upper_share)
    votes[pixel, (lower_bin + 1) % DIRECTIONS] = strength * upper_share

    cells = pooled(votes.reshape(*image.shape, DIRECTIONS), EDGE_GRID)
    totals = cells.sum(axis=2, keepdims=True)
    return np.sqrt(cells / (totals + EMPTY_CELL_FLOOR * totals.mean() + np.finfo(np.float32).tiny))


def _mirrored_directions(signed: bool) -> Indices:
    """Return the bin that each direction falls into when left and right are swapped."""
    half_turn = DIRECTIONS // 2 if signed else DIRECTIONS
    return (half_turn - np.arange(DIRECTIONS)) % DIRECTIONS


def _pattern_difference(grey: Floats) -> Floats:
    """Return the sideways difference of the cells' histograms of local binary patterns (Ojala et al. 2002)."""
    small = cv2.GaussianBlur(_resized(grey, PATTERN_SIZE), (0, 0), 0.6)
    centre = small[1:-1, 1:-1]
    height, width = centre.shape
    codes = np.zeros(centre.shape, np.uint8)
    for bit, (row, column) in enumerate(_NEIGHBOURS):
        is_brighter = small[row : row + height, column : column + width] > centre + 0.01
        codes |= is_brighter.astype(np.uint8) << bit
    votes_of_code, mirrored = _pattern_bins()
    return _sideways_difference(np.sqrt(pooled(votes_of_code[codes], PATTERN_GRID)), mirrored)


@cache
def _pattern_bins() -> tuple[Floats, Indices]:
    """Return each of the 256 patterns' vote, (256, bins), and the bin of each bin's mirror image.

    A pattern whose brighter neighbours form one arc has a bin of its own. All others share the last one.
    """
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    is_one_arc = (bits != np.roll(bits, 1, axis=1)).sum(axis=1) <= 2
    shared_bin = is_one_arc.sum()
    bin_of_code = np.where(is_one_arc, is_one_arc.cumsum() - 1, shared_bin)
    mirrored_code = bits[:, -np.arange(8)] @ (1 << np.arange(8))
    mirrored_bin = np.append(bin_of_code[mirrored_code[is_one_arc]], shared_bin)
    return np.eye(shared_bin + 1, dtype=np.float32)[bin_of_code], mirrored_bin


def _sideways_difference(cells: Floats, mirrored_bins: Indices) -> Floats:
    """Return the histograms (rows, columns, bins) less those of the mirror image. The right half would repeat it."""
    difference = cells - cells[:, ::-1, mirrored_bins]
    return difference[:, : cells.shape[1] // 2].ravel()


def pooled(votes: Floats, grid: tuple[int, int]) -> Floats:
    """Return the mean of the pixels' votes (height, width, bins) around each cell, (rows, columns, bins)."""
    height, width, bins = votes.shape
    columns, rows = grid
    by_row = _cell_weights(height, rows) @ votes.reshape(height, -1)
    return _cell_weights(width, columns) @ by_row.reshape(rows, width, bins)


@cache
def _cell_weights(pixels: int, cells: int) -> Floats:
    """Return the weights (cells, pixels) of tents that overlap, so that a small shift changes little."""
    pixel_centres = (np.arange(pixels) + 0.5) * cells / pixels
    cell_centres = np.arange(cells) + 0.5
    weights = np.maximum(0, 1 - abs(pixel_centres - cell_centres[:, None]))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def _resized(image: Floats, size: tuple[int, int]) -> Floats:
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_AREA))


def unit(vector: Floats) -> Floats:
    """Return the vector at length 1, or zeros if it holds nothing but rounding errors."""
    length = np.linalg.norm(vector)
    return vector / length if length > 1e-3 else np.zeros_like(vector)
