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
def serve(verifier):
    """Logs the first photo against the others, as `/rank` does."""
    verifier.save("model.resight")
    settings = Settings(log=Path("log.jsonl"))
    worker, monitor = Worker(Path("model.resight"), Cache.default(), settings), Monitor(verifier.version, settings.log)

    def rank(*photos):
        uploads = [Upload("photo", Path(path).read_bytes(), {"bbox": box}) for path, box in photos]
        monitor.record("/rank", worker.run(partial(Worker.verify, cascade=False), uploads).entries)

    return rank


def test_new_animals_of_the_same_kind_pass_and_other_photos_drift(serve, cli, tmp_path):
    table, _ = write_herd(Herd(animals=8, encounters=2, seed=1), tmp_path / "later", Cache.default())
    rows = pd.read_csv(table, keep_default_na=False)
    photos = [(table.parent / path, box) for path, box in zip(rows["path"], rows["bbox"], strict=True)]
    serve(*photos[:3])
    assert "A check needs 30" in cli("drift", "log.jsonl", "--model", "model.resight").err
    for start in range(0, len(photos) - 1, 2):
        serve(photos[start], *photos[start + 1 :: 3])
    with Path("log.jsonl").open("a") as log:
        log.write('{"format": 1, "cut off\n')
    calm = cli("drift", "log.jsonl", "--model", "model.resight", "--json")
    assert (calm.code, calm.json["drifted"], calm.json["unreadable_lines"]) == (0, False, 1)

    Path("log.jsonl").unlink()
    serve(*((save(tmp_path / f"{k}.png", texture(k, (60, 200))), "") for k in range(35)))
    drifted = cli("drift", "log.jsonl", "--model", "model.resight", "-o", "drift.html")
    assert (drifted.code, "Drift: " in drifted.out) == (3, True)
    assert "<b>Drift</b>" in Path("drift.html").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [("a,b\n", "holds no lines"), ('{"format": 9, "model_version": "", "decision": ""}', "newer resight")],
)
def test_another_file_is_named(cli, content, cause):
    Path("log.jsonl").write_text(content)
    assert cause in cli("drift", "log.jsonl").err
