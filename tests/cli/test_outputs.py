"""No option of any command writes over something of the user's."""

import os
import shutil
from pathlib import Path

import matplotlib.image
import pytest
from helpers import STORED, survey, texture

from resight.cli.main import build_parser

_, PARSERS = build_parser()
#: The arguments whose paths are only read. Any other path must be declared with `add_output`.
READ_ONLY = {
    "data",
    "words",
    "queries",
    "photos",
    "a",
    "b",
    "pairs",
    "config",
    "images",
    "boxes",
    "occasions",
    "catalogue",
    "camtrap_dp",
    "feedback",
}
#: A sound command line for each command that has an output, without the outputs that it need not have.
COMMAND_LINES = {
    "check": "t.csv",
    "verify": "1a.png 1b.png --model m.resight",
    "score": "t.csv pairs.csv --model m.resight -o out.csv",
    "search": "1a.png --in t.csv --model m.resight -o out.csv",
    "compare": "t.csv --model m.resight -o out",
    "identify": "t.csv --catalogue new --model m.resight",
    "histories": "t.csv --occasions surveys.csv -o out.inp",
    "survey": "t.csv --occasions surveys.csv -o out.html",
    "simulate": "--animals 1 -o traps",
    "detect": "t.csv -o boxes.json",
    "export": "--model m.resight -o out.resight",
    "serve": "--model m.resight",
    "drift": "log.txt --model m.resight",
    "bundle": "--model m.resight",
}
#: Paths that no output may take, whether or not the command reads them: photos, models, databases, a catalogue's parts.
PRECIOUS = [
    "1a.png",
    "unlisted.jpg",
    "m.resight",
    "link.csv",
    "runs.db",
    "pyfunc/MLmodel",
    "old/catalogue.db",
    "old/catalogue.db-journal",
    "old/photos/ab/new.csv",
    "old/models/new.csv",
    "old/index",
    "old/backups/new.txt",
]


def guarded_names(parser):
    """The names of the arguments that a command declared with `add_output`."""
    return {option.dest for option in parser.get_default("output_options") or ()}


def output_flags(parser):
    return [action.option_strings[0] for action in parser._actions if action.dest in guarded_names(parser)]


OUTPUTS = [(command, flag) for command, parser in PARSERS.items() for flag in output_flags(parser)]


def snapshot():
    """The content of each file below the working folder, and None for each folder."""
    return {path: path.read_bytes() if path.is_file() else None for path in Path().rglob("*")}


@pytest.fixture
def files():
    """Fill the working folder with the inputs of `COMMAND_LINES` and the files of `PRECIOUS`."""
    survey("t.csv", "1a", "1b", "2a", identity=["x", "x", "y"], time="2024-01-01")
    Path("pairs.csv").write_text("a,b\n1a,1b\n")
    Path("surveys.csv").write_text("start\n2024-01-01\n")
    Path("log.txt").write_text("{}\n")
    for folder in ("old", "pyfunc"):
        Path(folder).mkdir()
    Path("pyfunc/MLmodel").write_text("flavors: {}")
    shutil.copy(STORED / "a.jpg", "unlisted.jpg")
    shutil.copy(STORED / "format-3.resight", "m.resight")
    shutil.copy(STORED / "catalogue-1.db", "old/catalogue.db")
    shutil.copy(STORED / "catalogue-1.db", "runs.db")
    os.link("1b.png", "link.csv")


@pytest.mark.parametrize("command", PARSERS)
def test_every_path_is_either_an_input_or_a_guarded_output(command):
    parser = PARSERS[command]
    declared = guarded_names(parser) | READ_ONLY
    if command == "drift":
        declared.add("log")  # which `serve` writes, and `drift` only reads
    for action in parser._actions:
        if action.type is Path or action.metavar in ("CSV", "FILE", "DIR", "PNG", "HTML", "JSON"):
            assert action.dest in declared, f"declare {action.option_strings} with add_output"


@pytest.mark.parametrize(("command", "flag"), OUTPUTS)
def test_no_output_replaces_an_input_a_photo_a_model_or_a_part_of_a_catalogue(cli, files, command, flag):
    words = COMMAND_LINES[command].split()
    inputs = [word for word in words if Path(word).is_file()]
    before = snapshot()
    for target in [*inputs, *PRECIOUS]:
        done = cli(command, *words, flag, f"./{target}")
        assert done.code == 2, target
        assert "would be overwritten" in done.err or "a name that ends in .inp" in done.err, target
        assert snapshot() == before


@pytest.mark.parametrize("target", ["new", "new/catalogue.db", "new/Photos/x.csv", "new/../new/models/x"])
def test_a_catalogue_is_guarded_before_it_exists(cli, files, target):
    done = cli("identify", "t.csv", "--catalogue", "new", "--model", "m.resight", "-o", target)
    assert done.code == 2
    assert not Path("new").exists()


@pytest.mark.parametrize("flags", [[], ["--where", "identity=x"], ["--skip-bad"]])
@pytest.mark.parametrize("damaged", [False, True])
def test_a_listed_photo_is_guarded_even_if_it_looks_like_a_plot_or_is_left_out(cli, files, flags, damaged):
    matplotlib.image.imsave("2a.png", texture(2))
    if damaged:
        Path("2a.png").write_bytes(b"")
    before = snapshot()
    assert "would be overwritten" in cli("check", "t.csv", "--preview", "2a.png", *flags).err
    assert snapshot() == before


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("out.pairs.csv", "check {} -o out.csv"),
        ("out.occasions.csv", "histories {} --occasion day -o out.inp"),
        ("matchers.csv", "compare {} -o ."),
    ],
)
def test_the_files_that_go_beside_an_output_are_guarded_too(cli, files, name, words):
    Path("t.csv").rename(name)
    assert f"{name} is being read" in cli(*words.format(name).split()).err


def test_two_outputs_need_two_names(cli, files):
    assert "Two results" in cli("check", "t.csv", "-o", "out", "--preview", "./out").err


def test_a_log_that_the_environment_names_is_guarded(cli, files, monkeypatch):
    monkeypatch.setenv("RESIGHT_LOG", "m.resight")
    assert "would be overwritten" in cli("serve", "--model", "m.resight").err


def test_a_command_replaces_its_own_earlier_results(cli, files):
    for _ in range(2):
        assert cli("check", "t.csv", "-o", "old/clean.csv", "--preview", "--pose", "box").code == 0
        assert cli("export", "--model", "m.resight", "-o", "copy.resight").code == 0
    assert "is a model" in cli("check", "t.csv", "-o", "copy.resight").err
