"""The HTTP service, which answers with a verifier's verdicts."""

from resight.web.service.app import create_app

__all__ = ["create_app"]
