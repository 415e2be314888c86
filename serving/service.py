"""The BentoML service. `resight serve` and `resight bundle` put the verifier, and any detector, beside this file.

The routes, the workers and the limits are all in `resight.web.service`. This script only mounts that app in BentoML.
"""

from pathlib import Path

import bentoml

from resight.runtime.trust import trust_in_this_process
from resight.web.guards import KeyGuard
from resight.web.service import create_app
from resight.web.settings import Settings

# The feature files that whoever built this service trusted. The workers inherit the list.
trust_in_this_process(Path(__file__).with_name("trusted.txt").read_text().split())
detector = Path(__file__).with_name("detector")
if detector.is_dir():
    settings = Settings.from_environment(detector=detector, confidence=(detector / "confidence.txt").read_text())
else:
    settings = Settings.from_environment()
app = create_app(Path(__file__).with_name("verifier.resight"), settings)


# One BentoML worker takes the requests, and the app's own pool does the work: so the queue, the cache and the metrics
# are shared, and a worker is replaced even in a container. The app bounds the work, which a timeout would not stop.
@bentoml.asgi_app(app)
@bentoml.service(
    name="resight",
    workers=1,
    traffic={"timeout": 86_400},
    metrics={"enabled": False},
    logging={"access": {"enabled": settings.trace}},
    tracing={} if settings.trace else {"excluded_urls": ".*"},
)
class Resight:
    """Decides whether two photos show the same animal."""

    async def __is_ready__(self) -> bool:
        """Return whether any worker is warm. BentoML answers /readyz itself, ahead of the app, and asks this."""
        return bool(app.state.pool.ready)


# The app guards its own routes. This guards those that BentoML adds.
Resight.add_asgi_middleware(KeyGuard, key=settings.api_key)  # type: ignore[attr-defined]
