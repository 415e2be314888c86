"""Keeping our use of Hydra apart from that of an application which calls `resight.train`.

Hydra keeps its state in three singletons. Each is swapped for a private one while we compose, and then put back.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from pathlib import Path

from hydra import initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.version import VersionBase

#: What Hydra itself keeps in the config store. Anything else there is the application's.
_BUILT_IN_CONFIGS = ("hydra", "_dummy_empty_config_.yaml")


@contextmanager
def own_hydra(config_dir: Path) -> Iterator[None]:
    """Within the block, Hydra composes from `config_dir` alone. Afterwards, its global state is as it was."""
    with ExitStack() as restore:
        restore.callback(GlobalHydra.set_instance, GlobalHydra.instance())
        GlobalHydra.set_instance(copy(GlobalHydra.instance()))
        GlobalHydra.instance().clear()

        restore.callback(VersionBase.set_instance, VersionBase.instance())
        VersionBase.set_instance(copy(VersionBase.instance()))

        store = ConfigStore.instance()
        restore.callback(setattr, store, "repo", store.repo)
        store.repo = {name: store.repo[name] for name in _BUILT_IN_CONFIGS}

        with initialize_config_dir(str(config_dir), version_base="1.3"):
            yield
