import pytest

from resight.runtime.errors import ResightError
from resight.runtime.files import write_whole


def test_a_failed_write_names_the_path_and_leaves_nothing(tmp_path):
    (tmp_path / "taken").mkdir()

    with pytest.raises(ResightError, match="taken"):
        write_whole(tmp_path / "taken", b"x")

    assert [path.name for path in tmp_path.iterdir()] == ["taken"]
