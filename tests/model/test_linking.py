import numpy as np
import pandas as pd
from scipy.special import expit, logit

from resight.model.linking import fit_linking

PHOTOS, EACH = 150, 3  # in a fold, and of an animal


def searched(rng, photos=PHOTOS):
    """Every pair of a fold, whose wrong scores have an exponential tail and share a part with their two animals."""
    (i, j), animal = np.triu_indices(photos, 1), np.arange(photos) // EACH
    alike, same = rng.normal(0, 0.7, (photos, photos))[animal[i], animal[j]], animal[i] == animal[j]
    odds = np.where(same, rng.normal(7, 3, len(i)), -7 + alike + rng.exponential(0.9, len(i)))
    return pd.DataFrame({"i": i, "j": j, "label": np.where(same, "positive", "negative"), "p": expit(odds)}), animal


def fitted(rng, false_link=0.01):
    pairs, animal = searched(rng)
    return fit_linking(pairs, animal, np.arange(PHOTOS), np.full(PHOTOS, PHOTOS), false_link, 0.01)


def test_links_in_a_larger_catalogue_keep_the_budget_where_the_pair_threshold_would_not():
    rng, links, wrong, naive = np.random.default_rng(0), 0, 0, 0
    for _ in range(10):
        pairs, animal = searched(rng, 600)
        pairs = pairs[(pairs["label"] == "negative") | (animal[pairs["i"]] % 4 == 0)]  # most are seen once
        both = pd.concat([pairs, pairs.rename(columns={"i": "j", "j": "i"})])
        best = both.sort_values("p").groupby("i").last()
        linked = best[best["p"] >= fitted(rng).link(best["p"].to_numpy(), np.full(600, 600))]
        links, wrong = links + len(linked), wrong + (linked["label"] == "negative").sum()
        naive += (best[best["p"] > 0.5]["label"] == "negative").sum()
    assert links > 500
    assert wrong <= 0.01 * links < naive


def test_the_threshold_rises_with_the_catalogue_and_a_zero_budget_turns_it_off():
    linking, best = fitted(np.random.default_rng(1)), expit(np.linspace(-3, 14, 500))
    small, large = (logit(linking.link(best, np.full(500, photos))) for photos in (PHOTOS, 10 * PHOTOS))
    assert 0 < small < large - 2 < 14
    assert fitted(np.random.default_rng(1), false_link=0).link(best, PHOTOS) == np.inf
