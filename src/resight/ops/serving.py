"""`resight serve`: choosing the model to answer with, and running the service under BentoML."""

import os
from contextlib import ExitStack
from pathlib import Path

from resight.ops.bento import service_folder
from resight.ops.following import Followed, following
from resight.ops.loading import load_verifier
from resight.ops.packaging import VERIFIER_FILE
from resight.ops.servers import run_server
from resight.verifier import Verifier


def verifier_to_serve(model: str | None, catalogue_folder: Path | None) -> Verifier:
    """Return the model that was named, or else the catalogue's current model, or else the registry's only one."""
    if model or not catalogue_folder:
        return load_verifier(model)
    from resight.catalogue.store import CatalogueStore

    catalogue = CatalogueStore(catalogue_folder)
    adopted = catalogue.state().model
    catalogue.require_trust(adopted)
    return catalogue.verifier(adopted)


def run_service(verifier: Verifier, host: str, port: int, followed: Followed | None = None, **options: object) -> int:
    """Serve a verifier until the service is stopped, and return the exit code.

    `options` are fields of the service's `Settings`. Those that are not None go over the environment's. The
    verifier gives way to each later model of an alias that is `followed`.
    """
    from resight.web.service import create_app
    from resight.web.settings import Settings, variable

    # The service is another process, which takes its settings from the environment.
    for name, value in options.items():
        if value is not None:
            os.environ[variable(name)] = str(value)
    settings = Settings.from_environment()
    for name, value in settings:
        if isinstance(value, Path):  # BentoML changes the working folder
            os.environ[variable(name)] = str(value.absolute())

    with service_folder(verifier) as folder:
        create_app(folder / VERIFIER_FILE, settings)  # fail here, since BentoML would bury the error in a traceback
        command = ["bentoml", "serve", "service:Resight", "--working-dir", str(folder)]
        with ExitStack() as stack:
            if followed:
                stack.enter_context(
                    following(followed, verifier.version, folder / VERIFIER_FILE, settings.follow_seconds)
                )
            return run_server(command, host, port, has_key=bool(settings.api_key))
