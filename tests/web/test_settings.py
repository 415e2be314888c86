import pytest

from resight.runtime.errors import InputError
from resight.web.settings import Settings


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("RESIGHT_MAX_MB", "lots")
    with pytest.raises(InputError, match="RESIGHT_MAX_MB is 'lots'"):
        Settings.from_environment()
