import numpy as np
import pandas as pd
from helpers import save

from resight.training.labels import gather
from resight.training.sampling import Sampling, pick, ranked_sample
from resight.training.split import split_animals


def test_the_sample_takes_from_top_middle_and_bottom():
    picked = pick(np.arange(100), (4, 2, 2, 2), np.random.default_rng(0))
    assert list(picked[:8]) == [0, 1, 2, 3, 50, 51, 98, 99]
    assert len(set(picked)) == 10
    assert list(pick(np.arange(7), (4, 2, 2, 2), None)) == list(range(7))


def test_with_reuse_only_each_photos_top_strangers_lie_outside_the_evaluation_pairs(tmp_path):
    paths = [save(tmp_path / f"{k}.png", np.array([divmod(k, 256)], np.uint8)) for k in range(300)]
    split = split_animals(gather(pd.DataFrame({"path": paths, "identity": np.arange(300) // 3}), None, 1))
    query, candidate = np.nonzero(split.fold[:, None] == split.fold)
    ranking = pd.DataFrame({"query": query, "candidate": candidate})
    ranking["score"] = np.random.default_rng(0).random(len(ranking))
    strangers = ranking[split.population.labels(query, candidate) == "negative"]
    top = strangers.sort_values("score").groupby("query").tail(2)[["query", "candidate"]].to_numpy()
    top_pairs = set(map(tuple, np.sort(top)))
    evaluation_pairs = set(map(tuple, split.pairs[["i", "j"]].to_numpy()))

    def sampled(reuse):
        sampling = Sampling([1, 1, 1, 1], [2, 1, 1, 1], [0, 0, 0, 0], reuse, enough_labels=0, synthetic_per_fold=0)
        return set(map(tuple, ranked_sample(split, ranking, sampling, np.random.default_rng(0))[["i", "j"]].to_numpy()))

    assert top_pairs < sampled(reuse=True) <= top_pairs | evaluation_pairs
    assert len(sampled(reuse=False) - top_pairs - evaluation_pairs) > 300


def test_with_reuse_every_photo_still_meets_another_species(tmp_path):
    paths = [save(tmp_path / f"{k}.png", np.array([[0, k]], np.uint8)) for k in range(36)]
    animal = np.arange(36) // 2
    table = pd.DataFrame({"path": paths, "identity": animal, "species": np.where(animal % 2, "lynx", "serval")})
    split = split_animals(gather(table, None, 1))
    query, candidate = np.nonzero(split.fold[:, None] == split.fold)
    species = split.population.species
    ranking = pd.DataFrame({"query": query, "candidate": candidate, "score": species[query] == species[candidate]})
    sampling = Sampling([1, 1, 1, 1], [1, 0, 1, 0], [0, 0, 0, 0], True, enough_labels=0, synthetic_per_fold=0)

    pairs = ranked_sample(split, ranking, sampling, np.random.default_rng(0))[["i", "j"]].to_numpy()

    across_species = pairs[species[pairs[:, 0]] != species[pairs[:, 1]]]
    assert set(across_species.ravel()) == set(range(36))
