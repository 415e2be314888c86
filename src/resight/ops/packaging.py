"""What travels with a model, into MLflow or into a Bento: the package's code and its pinned libraries."""

import shutil
from functools import cache
from importlib.metadata import requires, version
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from resight.runtime.files import PACKAGE

if TYPE_CHECKING:
    from resight.verifier import Verifier

VERIFIER_FILE = "verifier.resight"
#: The libraries that the service imports, beyond those that score.
SERVING_LIBRARIES = (
    "bentoml",
    "faiss-cpu",
    "fastapi",
    "filelock",
    "immutables",
    "matplotlib",
    "prometheus-client",
    "python-multipart",
)
#: The libraries that the staged code imports in order to score. A test compares both lists with the code's imports.
_SCORING_LIBRARIES = (
    "beautifulsoup4",
    "cachetools",
    "defusedxml",
    "joblib",
    "numba",
    "numpy",
    "opencv-python-headless",
    "pandas",
    "pi-heif",
    "pillow",
    "platformdirs",
    "pydantic",
    "python-dateutil",
    "simplejpeg",
    "threadpoolctl",
    "tqdm",
)
#: The folders of the package that neither score nor serve.
_NOT_STAGED = ("__pycache__", "cli", "ops", "herd", "conf", "data_checks", "serving")


def pinned_requirements(verifier: "Verifier", *extra: str) -> list[str]:
    """Return `name==version` for the libraries that a verifier needs, the `extra` ones, and all that those need.

    The versions are the installed ones, without marks such as `+cpu`.
    """
    from resight.features.file_reading import libraries_of
    from resight.vision.backbone import LIBRARIES

    libraries = [*_SCORING_LIBRARIES, *extra]
    if verifier.model.features.backbone:
        libraries += LIBRARIES
    for group in verifier.model.features.files:
        libraries += libraries_of(group.source, group.file)
    return list(_pins(*libraries))


def trusted_hashes(verifier: "Verifier") -> list[str]:
    """Return the hashes of the feature files that a Bento or an MLflow model of this verifier may run.

    Those are programs already, so they carry the trust of whoever builds them. Raises `Untrusted` if that is lacking.
    """
    features = verifier.model.features
    features.require_trust()
    return [group.source.sha256 for group in features.files]


def stage_package(folder: Path) -> Path:
    """Copy the source that scores and serves into `folder`, since the package is on no index. Return the copy."""
    return Path(shutil.copytree(PACKAGE, folder / "resight", ignore=shutil.ignore_patterns(*_NOT_STAGED)))


@cache
def _pins(*libraries: str) -> tuple[str, ...]:
    """Return the pins of these libraries and all that they need, which takes reading every one's metadata."""
    return tuple(f"{name}=={version(name).partition('+')[0]}" for name in sorted(_with_dependencies(list(libraries))))


def _with_dependencies(libraries: list[str]) -> set[str]:
    """Return these libraries and all that they need. What only some platforms need is left to the installer."""
    found: set[str] = set()
    waiting = list(libraries)
    while waiting:
        name = canonicalize_name(waiting.pop())
        if name in found:
            continue
        found.add(name)
        requirements = map(Requirement, requires(name) or ())
        waiting += [requirement.name for requirement in requirements if not requirement.marker]
    return found
