"""`resight trust`: read the feature files that a model needs, and agree to run them."""

import shlex
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from resight.cli import options
from resight.cli.options import Result
from resight.cli.text import program
from resight.runtime.errors import InputError

if TYPE_CHECKING:
    from resight.ops.trusting import FileStanding

SUMMARY = "read the feature files that a model needs, and agree to run them"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument(
        "hashes",
        nargs="*",
        metavar="SHA256",
        help="the hash of a file that you have read and agree to run (default: only show the files)",
    )
    options.add_model(parser)
    parser.add_argument("--catalogue", type=Path, metavar="DIR", help="use this catalogue's model instead")
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Trust the files whose hashes are given. Without any, show the files."""
    from resight.ops.trusting import review_files
    from resight.runtime.trust import trust_folder

    if args.model and args.catalogue:
        raise InputError("Give --model or --catalogue, but not both.")
    files = review_files(args.model, args.catalogue, args.hashes)
    lines = [] if args.hashes else [_listing(file) for file in files]
    for file in files:
        lines.append(f"{file.name} is {'trusted' if file.trusted else 'not trusted'}. Its SHA-256 is {file.sha256}.")
    if untrusted := [file.sha256 for file in files if not file.trusted]:
        lines.append("A feature file is a program, and can do anything that you can. If you agree to run it:")
        lines.append(f"  {program('resight')} trust {shlex.join([*untrusted, *_model_words(args)])}")
    elif args.hashes:
        lines.append(f"To withdraw your trust, delete the file's copy in {trust_folder()}.")
    return {"files": list(map(asdict, files))}, "\n".join(lines) or "The model needs no feature file."


def _listing(file: "FileStanding") -> str:
    """The source with numbered lines. What a terminal would obey or hide is spelt out, so that no code goes unseen."""
    lines = [f"{file.name}:"]
    for number, line in enumerate(file.source.removesuffix("\n").split("\n"), 1):
        visible = (letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line.expandtabs())
        lines.append(f"{number:>4}  {''.join(visible)}".rstrip())
    return "\n".join([*lines, ""])


def _model_words(args: Namespace) -> list[str]:
    if args.catalogue:
        return ["--catalogue", str(args.catalogue)]
    return ["--model", args.model] if args.model else []
