"""`resight review`: open a catalogue's app in a browser."""

import os
import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from resight.cli import options
from resight.cli.options import Result
from resight.cli.text import next_step

if TYPE_CHECKING:
    from fastapi import FastAPI

SUMMARY = "add photos, answer questions and get the results, in a browser"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--catalogue", type=Path, metavar="DIR", help="its folder, which may be new")
    source.add_argument("--feedback", type=Path, metavar="DIR", help="label the pairs that `serve --feedback` kept")
    parser.add_argument(
        "--by", metavar="NAME", help="who is answering, until they give a name in the app (default: your user name)"
    )
    options.add_address(parser, port=8000)


def run(args: Namespace) -> Result:
    """Serve the app until it is stopped, and then say what is left."""
    from resight.catalogue.store import user_name

    by = args.by or user_name()
    key = os.environ.get("RESIGHT_API_KEY", "").strip()
    return _review_feedback(args, by, key) if args.feedback else _review_catalogue(args, by, key)


def _review_catalogue(args: Namespace, by: str, key: str) -> Result:
    from resight.catalogue.summary import summarise
    from resight.ops.opening import open_catalogue
    from resight.web.review.app import create_review

    catalogue = open_catalogue(args.catalogue)
    if catalogue.store.exists():
        catalogue.store.state()  # so that damage is reported here
    _serve(create_review(catalogue, by, args.host, key), args, key)
    if not catalogue.store.exists():
        return {}, "No photos were added, so no catalogue was made."
    result = asdict(summarise(catalogue.store.state()))
    return result, next_step(result, shlex.quote(str(args.catalogue)))


def _review_feedback(args: Namespace, by: str, key: str) -> Result:
    from resight.web.feedback.app import create_feedback_review
    from resight.web.feedback.store import FeedbackStore

    store = FeedbackStore(args.feedback)
    _serve(create_feedback_review(store, by, args.host, key), args, key)
    labelled, unlabelled = store.counts()
    advice = f"To learn from them, add --pairs {shlex.quote(str(args.feedback))} to `resight train`."
    return {}, f"{labelled:,} pair(s) have a label, and {unlabelled:,} have none. {advice}"


def _serve(app: "FastAPI", args: Namespace, key: str) -> None:
    import uvicorn

    from resight.runtime.ports import announce

    uvicorn.run(app, host=announce(args.host, args.port, bool(key)), port=args.port, log_level="warning")
