"""Results as a person reads them."""

import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from resight.ops.training import TrainingResult
    from resight.verifier import Verdict


def program(name: str) -> str:
    """How to call one of this environment's programs, which is off the PATH under `make`."""
    beside = Path(sys.executable).with_name(name)
    return name if shutil.which(name) or not beside.exists() else min(os.path.relpath(beside), str(beside), key=len)


def training(result: "TrainingResult", *, demo: bool) -> str:
    m, model, resight = result.metrics, f"{result.name}:{result.version}", program("resight")
    photobomb = next(
        (
            f"{m[key]:.2f}{on}"
            for key, on in (("photobomb/mcc", ""), ("photobomb/made_mcc", " on made examples"))
            if key in m
        ),
        "unknown",
    )
    lines = [
        "",
        f"{model} is the {result.alias}: {result.why}.",
        "On animals that it had not seen:",
        f"  average precision  {m['average_precision']:.3f}  (LNBNN {m['lnbnn_average_precision']:.3f})",
        f"  AUC                {m['auc']:.3f}  (LNBNN {m['lnbnn_auc']:.3f})",
        f"  MCC                {m['mcc']:.3f}  (photobombs {photobomb})",
        f"  decided unseen     {m['decisions/automatic']:.0%} of pairs",
        f"  matches accepted   {m['decisions/positives_accepted']:.0%}",
        f"  false matches      {m['decisions/false_match']:.2%}",
        f"  missed matches     {m['decisions/missed_match']:.1%}",
        *(f"Note: {note}" for note in result.notes),
    ]
    if result.alias != "champion":
        lines.append(f"The champion is unchanged. To replace it: {resight} promote {result.name} {result.version}")
    photos = "demo/a.jpg demo/b.jpg" if demo else "A.jpg B.jpg"
    return "\n".join([*lines, f"Next: {resight} verify {photos} --model {model}", f"  or: {resight} ui"])


def verdict(verdict: "Verdict") -> str:
    shares = [f"  {name:<15} {value:.3f}" for name, value in vars(verdict).items() if name.startswith("p_")]
    return "\n".join([f"{verdict.decision}: {verdict.reason}", *shares, f"  model_version   {verdict.model_version}"])


def census(counts: dict[str, Any]) -> str:
    known = ", ".join(f"{column} {count:,}" for column, count in counts["known"].items() if count)
    lines = [
        f"{counts['annotations']:,} annotations in {counts['photos']:,} photos, of {counts['animals']:,} animals.",
        f"Rows with a value: {known or 'path only'}.",
        *([f"Carried along, not used: {', '.join(counts['other_columns'])}."] if counts["other_columns"] else []),
        counts["training"],
    ]
    return "\n".join(lines)


def versions(entries: list[dict[str, Any]]) -> str:
    if not entries:
        return "No model has been trained yet. Run `resight train`."
    rows = [["model", "alias", "average precision", "features", "data", "created"]]
    rows += [
        [
            e["model"],
            ", ".join(e["aliases"]),
            f"{e['average_precision']:.4f}",
            e["features"],
            e["fingerprint"][:8],
            e["created"],
        ]
        for e in entries
    ]
    return columns(rows)


def columns(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
