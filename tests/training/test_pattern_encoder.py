from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import texture

from resight.training.pattern_encoder import Network, contrastive_loss, fit_encoder, sample_photo
from resight.vision.chip import Chip
from resight.vision.distortion import distort
from resight.vision.pattern import describe_pattern


def chip_of(seed):
    return Chip(cv2.cvtColor(texture(seed, (200, 260)), cv2.COLOR_GRAY2RGB), None)


@pytest.fixture(scope="module")
def learned(stored):
    """The stored model's pattern model, which only whitens, and one with an encoder learned from 24 textures."""
    import resight

    whitening = resight.load(stored).model.features.pattern_model
    samples = [sample_photo(chip_of(seed), whitening, np.random.default_rng(seed)) for seed in range(24)]
    return whitening, fit_encoder(whitening, samples)


def test_the_gradients_are_those_of_the_loss():
    rng = np.random.default_rng(0)
    network = Network(*(rng.normal(0, 0.3, shape) for shape in [(6, 4), (6, 5), (5,), (5, 4)]))
    twins = rng.normal(size=(7, 1, 6)) + rng.normal(0, 0.5, (7, 2, 6))
    loss, gradients = contrastive_loss(network, twins)

    for name, weights in network._asdict().items():
        step = rng.normal(0, 1e-7, weights.shape)
        moved, _ = contrastive_loss(network._replace(**{name: weights + step}), twins)
        assert moved - loss == pytest.approx((getattr(gradients, name) * step).sum(), rel=1e-3)


def test_a_distorted_copy_knows_where_each_pixel_came_from():
    original = texture(0)
    copy = distort(original, np.random.default_rng(0))

    looked_up = cv2.remap(original, copy.source_x, copy.source_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    assert np.corrcoef(looked_up.ravel(), copy.grey.ravel())[0, 1] > 0.7
    assert np.corrcoef(original.ravel(), copy.grey.ravel())[0, 1] < 0.3


def test_learned_codes_find_a_distorted_place_more_often_than_whitened_ones(learned):
    whitening, _ = learned
    unseen = [sample_photo(chip_of(seed), whitening, np.random.default_rng(seed)) for seed in range(100, 106)]
    twins = np.concatenate([photo.twins for photo in unseen])

    def found(model):
        originals, copies = (model.encode(np.ascontiguousarray(twins[:, k])).astype(np.float32) for k in (0, 1))
        return np.mean((copies @ originals.T).argmax(axis=1) == np.arange(len(twins)))

    assert found(learned[1]) > found(whitening) + 0.03


def test_a_code_does_not_depend_on_the_others_that_are_encoded_with_it(learned):
    _, model = learned
    descriptors = sample_photo(chip_of(50), model, np.random.default_rng(0)).references[0]

    one_by_one = np.concatenate([model.encode(descriptor[None]) for descriptor in descriptors])

    assert np.array_equal(one_by_one, model.encode(descriptors))


def test_a_reference_photo_does_not_make_its_own_markings_commonplace(learned):
    _, model = learned
    counting_all = replace(model, encoder_input=np.zeros(0))  # only its rule for commonness is used

    def usual(seed, judge):
        pattern = describe_pattern(chip_of(seed), model, (0,))
        levels = enumerate(pattern.probes_by_level)
        resemblance = [model.resemblance(level, pattern.codes[pattern.probes[probes]]) for level, probes in levels]
        return judge.commonness(np.concatenate(resemblance)).mean()

    assert usual(3, counting_all) > usual(77, counting_all) + 0.1
    assert usual(3, model) == pytest.approx(usual(77, model), abs=0.02)
