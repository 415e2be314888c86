"""The `resight` command: it parses the arguments, runs one subcommand, and prints the result or the error.

A result goes to standard output, as text or with `--json` as one object. Progress and errors go to standard error.
"""

import argparse
import atexit
import gc
import io
import json
import logging
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from resight.cli.commands import COMMANDS
from resight.cli.paths import guarding_outputs
from resight.cli.text import program
from resight.runtime.errors import ResightError, WorkerDied
from resight.runtime.version import __version__
from resight.runtime.workers import computing

EXIT_INTERRUPTED = 130  # the exit code that shells give to Ctrl+C
#: New objects between two searches for garbage. At Python's own 700, those take a tenth of the frameworks' import time.
GC_THRESHOLD = 20_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit code."""
    words = list(sys.argv[1:] if argv is None else argv)
    args = _parse(words)
    _prepare_process()
    try:
        with _showing_progress(), guarding_outputs(args), computing(args.workers, args.scheduler):
            result, text = args.run(args)
    except ResightError as error:
        _print_error(error, words, as_json=args.json)
        return error.exit_code
    except KeyboardInterrupt:
        print("Stopped. The same command resumes from the cache.", file=sys.stderr)
        return EXIT_INTERRUPTED
    exit_code = result.pop("exit_code", 0)
    print(json.dumps(result) if args.json else text)
    return exit_code


def build_parser() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """Return the main parser, and each subcommand's parser by its name."""
    parser = argparse.ArgumentParser("resight", description="Decide whether two photos show the same animal.")
    parser.add_argument("--version", action="version", version=f"resight {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        summary = command.SUMMARY
        sentence = f"{summary[0].upper()}{summary[1:]}."
        subparser = subparsers.add_parser(name, help=summary, description=sentence)
        # `main` reads these options of every command, though not every command declares them.
        subparser.set_defaults(run=command.run, json=False, workers=None, scheduler=None)
        command.add_arguments(subparser)
    return parser, dict(subparsers.choices)


def _parse(words: list[str]) -> argparse.Namespace:
    """Return the arguments of the subcommand that the first word names. Bad arguments end the process."""
    parser, subparsers = build_parser()
    if not words or words[0] not in subparsers:
        parser.parse_args(words or ["--help"])  # prints the help, the version or an error, and exits
    # Options may stand between positional arguments, which argparse allows only on a parser without subcommands.
    return subparsers[words[0]].parse_intermixed_args(words[1:])


def _print_error(error: ResightError, words: list[str], *, as_json: bool) -> None:
    print(f"resight: {error}", file=sys.stderr)
    if isinstance(error, WorkerDied):
        print(f"To resume: {program('resight')} {shlex.join(words)}", file=sys.stderr)
    if as_json:
        print(json.dumps({"error": str(error)}))


def _prepare_process() -> None:
    """Make the process-wide choices that suit a command, and that a library must not make for its caller."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # before NumPy loads: its idle threads would spin
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # collecting the frameworks' objects at exit takes a second or more
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows console cannot show every name


@contextmanager
def _showing_progress() -> Iterator[None]:
    """Within the block, the `resight` logger writes to standard error."""
    log = logging.getLogger("resight")
    handler = logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
