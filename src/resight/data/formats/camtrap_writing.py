"""Copying a Camtrap DP package with its `individualID` filled in. Every other cell and file stays as it is."""

import codecs
import csv
import io
import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from resight.data.formats.camtrap import DESCRIPTOR, is_one_animal, observations_file
from resight.data.formats.json_files import read_json
from resight.data.sheets import DELIMITERS, as_cell, decode, escape_formula, read_bytes, squash
from resight.runtime.errors import InputError, ResightError

INDIVIDUAL = "individualID"


def copy_with_individuals(
    package: Path, output: Path, individuals: Mapping[tuple[str, str], str]
) -> tuple[int, list[str]]:
    """Copy a package, which is given by its folder or its descriptor, into a new folder.

    `individuals` has names by `observationID` and `deploymentID`. Returns how many observations got one, and the ids of
    the other observations of animals.
    """
    folder = package if package.is_dir() else package.parent
    descriptor = folder / DESCRIPTOR if package.is_dir() else package
    if not descriptor.is_file():
        raise InputError(f"{package} is no Camtrap DP package. Give its folder, or its {DESCRIPTOR}.")
    if output.exists() or output.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"Give -o a new folder outside the package, and not {output}.")
    document = read_json(descriptor)
    table = observations_file(document, descriptor)
    if not table.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{table} lies outside the package's folder.")
    content, filled, unfilled = _with_individuals(table, individuals)
    if not filled:
        raise InputError(f"No observation in {table} has an individual in this catalogue. Was the package added to it?")

    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=output.parent) as temporary:
            copy = Path(shutil.copytree(folder, Path(temporary, "package"), copy_function=shutil.copyfile))
            for path in (copy, *filter(Path.is_dir, copy.rglob("*"))):  # the original may be read-only
                path.chmod(0o755)
            (copy / table.resolve().relative_to(folder.resolve())).write_bytes(content)
            if _forget_checksum(document):
                (copy / descriptor.name).write_text(json.dumps(document, indent=2, ensure_ascii=False), "utf-8")
            copy.rename(output)
    except OSError as error:
        raise ResightError(f"Cannot write {output}: {error.strerror or error}.") from error
    return filled, unfilled


def _with_individuals(table: Path, individuals: Mapping[tuple[str, str], str]) -> tuple[bytes, int, list[str]]:
    """The table's new content, in UTF-8 as the standard asks, and the results of `copy_with_individuals`."""
    content = read_bytes(table)
    text, _ = decode(table, content)
    first_line = text.partition("\n")[0]
    delimiter = max(DELIMITERS, key=first_line.count)
    header, *rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    if squash("observationID") not in map(squash, header):
        raise InputError(f"{table} does not start with the headers of Camtrap DP's observations.")
    if squash(INDIVIDUAL) not in map(squash, header):
        header.append(INDIVIDUAL)
    column = list(map(squash, header)).index(squash(INDIVIDUAL))

    filled = 0
    unfilled = []
    for row in filter(any, rows):
        row += [""] * (len(header) - len(row))
        cells = dict(zip(map(squash, header), map(as_cell, row), strict=False))
        observation = cells["observationid"]
        name = individuals.get((observation, cells.get("deploymentid", ""))) or individuals.get((observation, ""))
        if name and is_one_animal(cells.get("count", "")):
            row[column] = str(escape_formula(name))
            filled += 1
        elif cells.get("observationtype", "").casefold() == "animal":
            unfilled.append(observation)

    written = io.StringIO()
    line_end = "\r\n" if first_line.endswith("\r") else "\n"
    csv.writer(written, delimiter=delimiter, lineterminator=line_end).writerows([header, *rows])
    return written.getvalue().encode("utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"), filled, unfilled


def _forget_checksum(document: object) -> bool:
    """Remove the size and the hash that a descriptor may state of the observations. Returns whether it had any."""
    assert isinstance(document, dict)
    tables = [resource for resource in document["resources"] if resource["name"] == "observations"]
    return any([table.pop(key, None) for table in tables for key in ("bytes", "hash")])  # noqa: C419 - all must go
