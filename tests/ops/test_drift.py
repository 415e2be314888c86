"""`resight drift`, on logs that the service's own code writes."""

from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from helpers import save, texture

from resight.data.herd.survey import Herd, write_herd
from resight.runtime.cache import Cache
from resight.web.service.jobs import Upload, Worker
from resight.web.service.monitoring import Monitor
from resight.web.settings import Settings


@pytest.fixture
def rank(verifier):
    """A function that compares the first (path, box) with the others and logs the pairs, as `/rank` does."""
    verifier.save("model.resight")
    settings = Settings(log=Path("log.jsonl"))
    worker = Worker(Path("model.resight"), Cache.default(), settings)
    monitor = Monitor(settings, lambda: verifier.card)

    def run(*photos):
        uploads = [Upload("photo", Path(path).read_bytes(), {"bbox": box}) for path, box in photos]
        monitor.record("/rank", worker.run(partial(Worker.verify, cascade=False), uploads).entries)

    return run


@pytest.mark.slow
def test_new_animals_of_the_same_kind_pass_once_there_are_enough_pairs(rank, cli, tmp_path):
    table, _ = write_herd(Herd(animals=8, encounters=2, seed=1), tmp_path / "later", Cache.default())
    rows = pd.read_csv(table, keep_default_na=False)
    photos = [(table.parent / path, box) for path, box in zip(rows["path"], rows["bbox"], strict=True)]
    rank(*photos[:3])
    assert "A check needs 30" in cli("drift", "log.jsonl", "--model", "model.resight").err

    for query in range(0, len(photos) - 1, 2):
        rank(photos[query], *photos[query + 1 :: 3])
    with Path("log.jsonl").open("a") as log:
        log.write('{"format": 1, "cut off\n')
    checked = cli("drift", "log.jsonl", "--model", "model.resight", "--json")

    assert checked.code == 0
    assert not checked.json["drifted"]
    assert checked.json["unreadable_lines"] == 1


@pytest.mark.slow
def test_photos_of_another_kind_drift(rank, cli, tmp_path):
    paths = [save(tmp_path / f"{seed}.png", texture(seed, (60, 200))) for seed in range(35)]
    rank(*[(path, "") for path in paths])

    checked = cli("drift", "log.jsonl", "--model", "model.resight", "-o", "drift.html")

    assert checked.code == 3
    assert "Drift: " in checked.out
    assert "100% of the pairs are unlike the training photos. They may show another species." in checked.out
    assert "<b>Drift</b>" in Path("drift.html").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [("a,b\n", "holds no lines"), ('{"format": 9, "model_version": "", "decision": ""}', "newer resight")],
)
def test_a_file_that_is_no_readable_log_is_named(cli, content, cause):
    Path("log.jsonl").write_text(content)
    assert cause in cli("drift", "log.jsonl").err
