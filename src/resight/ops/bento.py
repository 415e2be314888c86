"""The Bento that `resight bundle` builds, which is BentoML's self-contained archive of a service.

Both it and `resight serve` run `serving/service.py` beside a verifier file.
"""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from resight.ops.packaging import SERVING_LIBRARIES, VERIFIER_FILE, pinned_requirements, stage_package, trusted_hashes
from resight.runtime.errors import ResightError
from resight.runtime.files import bundled, write_whole

if TYPE_CHECKING:
    from resight.verifier import Verifier
    from resight.vision.detection.detector import Detector

#: BentoML refuses a longer name.
MAX_BENTO_NAME_LENGTH = 63


def build_bento(verifier: "Verifier", output: Path | None, detector: "Detector | None" = None) -> str:
    """Build a Bento in BentoML's home, export it to `output` if that is given, and return its tag.

    With a `detector`, the Bento holds its weights, and its service detects.
    """
    import bentoml
    from bentoml.exceptions import BentoMLException

    try:
        with service_folder(verifier) as folder:
            stage_package(folder)
            libraries = list(SERVING_LIBRARIES)
            if detector:
                _stage_detector(detector, folder / "detector")
                libraries += detector.files.libraries
            requirements = pinned_requirements(verifier, *libraries)
            (folder / "requirements.txt").write_text("\n".join(requirements) + "\n")
            bento = bentoml.bentos.build_bentofile(
                str(folder / "bentofile.yaml"),
                name=_bento_name(verifier.version),
                labels={"model_version": verifier.version},
                build_ctx=str(folder),
            )
            if output:
                exported = Path(bento.export(str(folder / "built.bento")))
                write_whole(output, exported.read_bytes())
    except (BentoMLException, OSError) as error:
        raise ResightError(f"Cannot build the Bento: {error}") from error
    return str(bento.tag)


@contextmanager
def service_folder(verifier: "Verifier") -> Iterator[Path]:
    """Yield a temporary folder with the service's script, the verifier and the hashes of its feature files."""
    with TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        for name in ("service.py", "bentofile.yaml"):
            shutil.copy(bundled("serving") / name, folder)
        verifier.save(folder / VERIFIER_FILE)
        (folder / "trusted.txt").write_text("\n".join(trusted_hashes(verifier)))
        yield folder


def _stage_detector(detector: "Detector", folder: Path) -> None:
    """Write the folder from which `serving/service.py` takes its detector."""
    detector.load()  # one that does not work is refused here, and not on the machine that serves it
    detector.files.copy_to(folder)
    (folder / "confidence.txt").write_text(str(detector.min_confidence))


def _bento_name(model_version: str) -> str:
    """Return a name that BentoML accepts: `resight-plains-zebra` for the version `Plains_zebra:3`."""
    model_name = re.split("[:/]", model_version)[0]
    slug = re.sub("[^a-z0-9]+", "-", model_name.lower())
    return f"resight-{slug}"[:MAX_BENTO_NAME_LENGTH].strip("-")
