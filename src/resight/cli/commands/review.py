"""`resight review`: open a catalogue's app in a browser."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from resight.cli import options
from resight.cli.options import Result
from resight.cli.text import next_step

SUMMARY = "add photos, answer questions and get the results, in a browser"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("--catalogue", type=Path, metavar="DIR", required=True, help="its folder, which may be new")
    parser.add_argument(
        "--by", metavar="NAME", help="who is answering, until they give a name in the app (default: your user name)"
    )
    options.add_address(parser, port=8000)


def run(args: Namespace) -> Result:
    """Serve the app until it is stopped, and then say what is left."""
    import uvicorn

    from resight.catalogue.store import user_name
    from resight.catalogue.summary import summarise
    from resight.ops.opening import open_catalogue
    from resight.runtime.ports import announce
    from resight.web.review.app import create_review

    catalogue = open_catalogue(args.catalogue)
    if catalogue.store.exists():
        catalogue.store.state()  # so that damage is reported here
    key = os.environ.get("RESIGHT_API_KEY", "").strip()
    app = create_review(catalogue, args.by or user_name(), args.host, key)
    uvicorn.run(app, host=announce(args.host, args.port, bool(key)), port=args.port, log_level="warning")
    if not catalogue.store.exists():
        return {}, "No photos were added, so no catalogue was made."
    result = asdict(summarise(catalogue.store.state()))
    return result, next_step(result, shlex.quote(str(args.catalogue)))
