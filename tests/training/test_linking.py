import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from resight.model.likeness import USUAL_WEIGHTS, Profile, Sighting, compare
from resight.training.linking import Shortlists, fit_linking

PHOTOS_IN_FOLD = 150
PHOTOS_PER_ANIMAL = 3
BUDGET = 0.01


def simulate_pairs(rng, photos):
    """Return every pair of so many photos, and each photo's animal.

    The log-odds of wrong pairs have an exponential tail, and include how alike their two animals look.
    """
    i, j = np.triu_indices(photos, 1)
    animal = np.arange(photos) // PHOTOS_PER_ANIMAL
    likeness = rng.normal(0, 0.7, (photos, photos))[animal[i], animal[j]]
    same = animal[i] == animal[j]
    log_odds = np.where(same, rng.normal(7, 3, len(i)), -7 + likeness + rng.exponential(0.9, len(i)))
    labels = np.where(same, "positive", "negative")
    return pd.DataFrame({"i": i, "j": j, "label": labels, "p": expit(log_odds)}), animal


def fit_on_a_fold(rng, false_link=BUDGET, place_of=lambda animal: None):
    pairs, animal = simulate_pairs(rng, PHOTOS_IN_FOLD)
    both_ways = pd.concat([pairs, pairs.rename(columns={"i": "j", "j": "i"})]).sort_values("p", ascending=False)
    sightings = [Sighting(photo, None, np.nan, place_of(each)) for photo, each in enumerate(animal)]
    shortlists = Shortlists(both_ways.groupby("i").head(20), animal, sightings, np.full(len(animal), len(animal)))
    return fit_linking(shortlists, false_link, BUDGET)


def seen(visits, viewpoint=None, hours=np.nan, place=None):
    return Profile.of(Sighting(visit, viewpoint, 3600 * (hours + 24 * visit), place) for visit in range(visits))


def best_candidates(rng, photos):
    """Return the best pair of each photo in a catalogue where three animals in four have no recapture."""
    pairs, animal = simulate_pairs(rng, photos)
    pairs = pairs[(pairs["label"] == "negative") | (animal[pairs["i"]] % 4 == 0)]
    both_ways = pd.concat([pairs, pairs.rename(columns={"i": "j", "j": "i"})])
    return both_ways.sort_values("p").groupby("i").last()


@pytest.mark.slow
def test_links_in_a_larger_catalogue_keep_the_budget_where_the_pair_threshold_would_not():
    rng = np.random.default_rng(0)
    photos = 4 * PHOTOS_IN_FOLD
    links = 0
    wrong_links = 0
    wrong_at_even_odds = 0

    for _ in range(10):
        best = best_candidates(rng, photos)
        linking = fit_on_a_fold(rng)
        threshold = linking.link_threshold(best["p"].to_numpy(), np.full(photos, photos))
        linked = expit([linking.weights.likeness(compare([p], seen(1), seen(1))) for p in best["p"]]) >= threshold
        wrong = best["label"] == "negative"
        links += linked.sum()
        wrong_links += (linked & wrong).sum()
        wrong_at_even_odds += ((best["p"] > 0.5) & wrong).sum()

    assert links > 500
    assert wrong_links <= BUDGET * links < wrong_at_even_odds


BEST_SCORES = expit(np.linspace(-3, 14, 500))


def test_the_threshold_rises_with_the_size_of_the_catalogue():
    linking = fit_on_a_fold(np.random.default_rng(1))

    in_small = logit(linking.link_threshold(BEST_SCORES, np.full(500, PHOTOS_IN_FOLD)))
    in_large = logit(linking.link_threshold(BEST_SCORES, np.full(500, 10 * PHOTOS_IN_FOLD)))

    assert 0 < in_small < in_large - 2 < 14


def test_a_zero_budget_turns_linking_off():
    linking = fit_on_a_fold(np.random.default_rng(1), false_link=0)

    assert linking.link_threshold(BEST_SCORES, np.full(500, PHOTOS_IN_FOLD)) == np.inf


def test_a_match_counts_for_less_among_many_photos_and_for_more_with_a_second():
    def likeness(probabilities, visits):
        return USUAL_WEIGHTS.likeness(compare(probabilities, seen(visits), seen(visits)))

    assert likeness([0.9], 4) < likeness([0.9, 0.9], 4) < likeness([0.9], 1)
    assert likeness([0.9], 8) == likeness([0.9], 1000)


def test_a_comparison_counts_comparable_visits_and_takes_the_sightings_closest_in_time():
    here = seen(3, "left", hours=0, place=(0, 0))
    a_degree_east = seen(2, "left", hours=50, place=(0, 1))

    found = compare([0.5], here, a_degree_east)

    np.testing.assert_allclose(np.expm1(found[3:]), [2 / 24, 111.2, 55.6], rtol=1e-3)
    assert found.log_pairs == np.log(6)
    assert compare([], here, seen(5, "right")).log_pairs == 0


def test_distance_counts_against_two_animals_where_each_keeps_to_its_place():
    linking = fit_on_a_fold(np.random.default_rng(0), place_of=lambda animal: (0, animal / 100))

    def likeness(km):
        return linking.weights.likeness(compare([0.5], seen(1, place=(0, 0)), seen(1, place=(0, km / 111))))

    assert likeness(30) < likeness(0) - 0.3
