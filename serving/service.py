"""The BentoML service. `resight serve` and `resight bundle` put the package and the verifier beside this file."""

from pathlib import Path

import bentoml

from resight.runtime.cache import Cache
from resight.verifier import Verifier
from resight.web.service import create_app

verifier = Verifier.load(
    Path(__file__).with_name("verifier.resight"), Cache(folder=None)
)  # uploads leave no trace on disk


@bentoml.asgi_app(create_app(verifier))
@bentoml.service(name="resight", traffic={"timeout": 120})
class Resight:
    """Decides whether two photos show the same animal."""
