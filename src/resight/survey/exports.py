"""Writing capture histories for MARK, RMark and spreadsheets, with what goes beside them."""

import io
import re
from itertools import chain, count
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from PIL import Image

from resight.data.cells import as_text
from resight.data.sheets import write_sheet
from resight.data.table import COLUMNS, annotations_of
from resight.runtime.errors import InputError
from resight.runtime.files import write_whole
from resight.survey.histories import Histories
from resight.survey.occasions import as_written
from resight.vision.chip import cut_chip

CHIP_SIZE = 800
LABELS = 25  # on the plot's axis


def beside(output: Path) -> tuple[Path, Path]:
    """Where the occasions and the plot go."""
    if output.suffix.lower() not in WRITERS:
        raise InputError(f"Give -o a name that ends in .inp (MARK), .txt (RMark) or .csv, and not {output.name!r}.")
    return output.with_suffix(".occasions.csv"), output.with_suffix(".discovery.png")


def write_histories(histories: Histories, output: Path) -> None:
    """The histories come last, so that they never stand beside another run's occasions."""
    table, plot = beside(output)
    write_sheet(occasion_table(histories), table)
    write_whole(plot, _discovery(occasion_table(histories)))
    WRITERS[output.suffix.lower()](histories, output)


def occasion_table(histories: Histories) -> pd.DataFrame:
    occasions, seen = histories.occasions, histories.seen.to_numpy()
    gaps = [f"{gap:g}" for gap in histories.intervals or ()]
    return pd.DataFrame(
        {
            "number": range(1, len(occasions) + 1),
            "occasion": [each.name for each in occasions],
            "start": [as_written(each.start) for each in occasions],
            "end": [as_written(each.stop, last=True) for each in occasions],
            "interval": gaps + [""] * (len(occasions) - len(gaps)),
            "unit": histories.unit,
            "individuals": seen.sum(axis=0),
            "new": np.bincount(seen.argmax(axis=1), minlength=len(occasions)),
        }
    )


def group_names(histories: Histories) -> "pd.Series[str]":
    """Each individual's combination of values. MARK's frequency columns are these, sorted."""
    rows = histories.groups.to_dict("index")
    names = {
        name: ", ".join(f"{column}={value}" for column, value in rows.get(name, {}).items())
        for name in histories.seen.index
    }
    return pd.Series(names, dtype=object)


def write_sightings(histories: Histories, path: Path) -> None:
    """A row for each encounter of an individual on an occasion, or for each photo that is in none."""
    photos = histories.photos.reset_index(drop=True)
    own = [column for column in photos if column not in COLUMNS]
    rows = photos.map(as_text)[["image_id", "time", "latitude", "longitude", *own]].replace("", None)
    keys = [photos["identity"], histories.photos.index + 1, photos["encounter"].fillna(photos["image_id"])]
    rows = rows.rename(columns={name: f"original_{name}" for name in ("individual", "occasion")}).groupby(keys).first()
    write_sheet(rows.droplevel(2).rename_axis(["individual", "occasion"]).reset_index(), path)


def write_chips(histories: Histories, folder: Path) -> None:
    photos = histories.photos[histories.photos["path"].notna()]  # a catalogue may have lost some
    folders: dict[str, str] = {}
    for name in histories.seen.index:
        safe = re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)$", r"\1_", _file_name(name))
        while safe.casefold() in folders:  # some systems ignore case
            safe += "_"
        folders[safe.casefold()] = safe
    safe_names = dict(zip(histories.seen.index, folders.values(), strict=True))
    for k, (name, image_id, annotation) in enumerate(
        zip(photos["identity"], photos["image_id"], annotations_of(photos.reset_index(drop=True)), strict=True), 1
    ):
        Image.fromarray(cut_chip(annotation, CHIP_SIZE).pixels).save(jpeg := io.BytesIO(), "JPEG", quality=92)
        write_whole(folder / safe_names[name] / f"{k}_{_file_name(Path(image_id).stem)}.jpg", jpeg.getvalue())


def _mark(histories: Histories, path: Path) -> None:
    def comment(text: str) -> str:
        """Nothing in it may end the comment or the record."""
        return "/* " + re.sub(r"[*;]|[^ -~]", "_", text.encode("ascii", "backslashreplace").decode()) + " */"

    groups = group_names(histories)
    names = sorted(set(groups))
    lines = [comment(f"Occasions: {len(histories.occasions)}")]
    if histories.intervals:
        lines.append(comment(f"Intervals in {histories.unit}: {' '.join(f'{gap:g}' for gap in histories.intervals)}"))
    lines += [comment(f"Group {k}: {name}") for k, name in enumerate(names, 1) if name]
    for name, history in _strings(histories).items():
        lines.append(f"{comment(name)} {history} {' '.join(str(int(each == groups[name])) for each in names)};")
    write_whole(path, "".join(f"{line}\r\n" for line in lines).encode())


def _rmark(histories: Histories, path: Path) -> None:
    """For `import.chdata`, which splits at any space, and knows quotes and comments."""
    header = _as_words(["ch", "individual", *histories.groups.columns])
    groups = [_as_words(list(values)) for _, values in histories.groups.items()]
    rows = zip(_strings(histories), _as_words(list(histories.seen.index)), *groups, strict=True)
    write_whole(path, "".join("\t".join(row) + "\n" for row in [header, *rows]).encode())


def _as_words(texts: list[str]) -> list[str]:
    """The texts with `_` for whatever R would not take as part of a word. Texts that differ still do."""
    words = {text: re.sub(r"""[\s"'#\\]|^(?=[=+@-])""", "_", text) for text in texts}
    taken = {text for text, word in words.items() if word == text}
    for text in sorted(words.keys() - taken):
        numbered = (f"{words[text]}_{number}" for number in count(2))
        words[text] = next(word for word in chain([words[text]], numbered) if word not in taken)
        taken.add(words[text])
    return [words[text] for text in texts]


def _csv(histories: Histories, path: Path) -> None:
    """With a column per occasion too, since a spreadsheet drops the leading zeros of `ch`."""
    seen = histories.seen.set_axis([each.name for each in histories.occasions], axis=1)
    table = pd.concat([_strings(histories).rename("ch"), histories.groups, seen], axis=1)
    write_sheet(table.reset_index(names="individual", allow_duplicates=True), path)


WRITERS = {".inp": _mark, ".txt": _rmark, ".csv": _csv}


def _strings(histories: Histories) -> "pd.Series[str]":
    return histories.seen.astype(str).agg("".join, axis=1)


def _file_name(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text)[:50]


def _discovery(table: pd.DataFrame) -> bytes:
    figure, png = Figure(figsize=(9, 4.5), layout="constrained"), io.BytesIO()
    axes, number, new = figure.subplots(), table["number"], table["new"]
    axes.bar(number, new, color="#0b5cad", label="New")
    axes.bar(number, table["individuals"] - new, bottom=new, color="#b6cde6", label="Seen before")
    axes.plot(number, new.cumsum(), "o-", color="#1f2328", markersize=4, label="Known so far")
    labelled = table[:: -(-len(table) // LABELS)]
    axes.set_xticks(labelled["number"], labelled["occasion"].str[:30], rotation=40, ha="right", parse_math=False)
    axes.set(title="New individuals over time", xlabel="Occasion", ylabel="Individuals")
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(png, format="png", dpi=100)
    return png.getvalue()
