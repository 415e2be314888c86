import os

import pytest

from resight.runtime.errors import ResightError
from resight.runtime.files import write_whole


def test_a_failed_write_names_the_path_and_leaves_nothing(tmp_path):
    (tmp_path / "taken").mkdir()

    with pytest.raises(ResightError, match="taken"):
        write_whole(tmp_path / "taken", b"x")

    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot flush a folder")
def test_a_durable_write_flushes_the_file_and_then_each_folder_that_it_changed(tmp_path, monkeypatch):
    path = tmp_path / "new" / "file"
    flushed = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.append((os.fstat(descriptor).st_ino, path.exists())))

    write_whole(path, b"x", durable=True)

    assert flushed == [(path.stat().st_ino, False), (path.parent.stat().st_ino, True), (tmp_path.stat().st_ino, True)]


def test_a_durable_write_succeeds_where_folders_cannot_be_opened(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        write_whole(tmp_path / "file", b"x", durable=True)

    assert (tmp_path / "file").read_bytes() == b"x"
