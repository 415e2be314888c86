"""Results as a person reads them."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from resight.ops.training import TrainingResult
    from resight.verifier import Verdict

RATES = {
    "automatic": ("pairs decided", ".0%"),
    "positives_accepted": ("matches accepted", ".0%"),
    "false_match": ("false matches", ".2%"),
    "missed_match": ("missed matches", ".1%"),
}


def program(name: str) -> str:
    """How to call one of this environment's programs, which is off the PATH under `make`."""
    beside = Path(sys.executable).with_name(name)
    return name if shutil.which(name) or not beside.exists() else min(os.path.relpath(beside), str(beside), key=len)


def training(result: "TrainingResult", source: list[str], *, demo: bool, adopted: bool) -> str:
    """`source` holds the arguments that name the training data, which may be a catalogue that `adopted` the model."""
    m, model, resight, lines = result.metrics, f"{result.name}:{result.version}", program("resight"), [""]
    if result.candidates:
        rows = [[each["settings"], f"{each['average_precision']:.4f}", each["standing"]] for each in result.candidates]
        lines += [columns([["settings", "average precision", "against the best"], *rows]), ""]
    photobombs = (("photobomb/mcc", ""), ("photobomb_made/mcc", " on made examples"))
    photobomb = next((f"{m[key]:.2f}{on}" for key, on in photobombs if key in m), "unknown")

    def ranged(name: str) -> str:
        return f"{m[name]:.3f} ({m[f'{name}_low']:.3f} to {m[f'{name}_high']:.3f})"

    lines += [
        f"{model} is the {result.alias}: {result.why}.",
        "On animals that it had not seen (95% intervals):",
        f"  average precision  {ranged('average_precision')}   LNBNN {m['lnbnn_average_precision']:.3f}",
        f"  AUC                {ranged('auc')}   LNBNN {m['lnbnn_auc']:.3f}",
        f"  MCC                {ranged('mcc')}   photobombs {photobomb}",
        *(f"  {title:<18} {m[f'decisions/{name}']:{form}}" for name, (title, form) in RATES.items()),
        *(f"Note: {note}" for note in result.notes),
    ]
    if adopted:
        lines.append(f"{model} is now the catalogue's model.")
        return "\n".join([*lines, f"Next: {resight} identify --catalogue {shlex.quote(source[0])}"])
    if result.champion is None:
        lines.append(f"There is no champion. To make it one: {resight} promote {result.name} {result.version}")
    elif result.alias != "champion":
        lines += [
            "The champion is unchanged. To compare the two, and to replace it:",
            f"  {resight} evaluate {shlex.join(source)} --model {result.name} --model {model}",
            f"  {resight} promote {result.name} {result.version}",
        ]
    photos = "demo/a.jpg demo/b.jpg" if demo else "A.jpg B.jpg"
    lines.append(f"Next: {resight} verify {photos} --model {model}")
    return "\n".join([*lines, f"  or: {resight} ui, and read report.html among the run's artifacts"])


def comparison(result: dict[str, Any]) -> str:
    def cell(figure: dict[str, float], form: str) -> str:
        return f"{figure['value']:{form}} ({figure['low']:{form}} to {figure['high']:{form}})"

    models, differences = result["models"], result["differences"]
    rows = [["", *(each["model"] for each in models), *(f"{each['model']} - {each['minus']}" for each in differences)]]
    for name, (title, form) in (
        {"average_precision": ("average precision", ".3f"), "auc": ("AUC", ".3f")} | RATES
    ).items():
        rows.append(
            [
                title,
                *(cell(each["scores"][name], form) for each in models),
                *(cell(each["scores"][name], f"+{form}") for each in differences),
            ]
        )
    rows.append(["error budget", *(each["budget_standing"] for each in models), *[""] * len(differences)])
    lines = [
        f"{result['pairs']:,} pairs ({result['positives']:,} matches) of {result['animals']:,} animals:",
        columns(rows),
    ]
    lines.append("In brackets: 95% intervals, from resampling animals.")
    lines += [
        f"{each['model']} trained on these animals, so its out-of-fold predictions were used."
        for each in models
        if each["out_of_fold"]
    ]
    for each in differences:
        gain = each["scores"]["average_precision"]
        finding = (
            "is better than" if gain["low"] > 0 else "is worse than" if gain["high"] < 0 else "cannot be told from"
        )
        lines.append(f"By average precision, {each['model']} {finding} {each['minus']}.")
    return "\n".join(lines)


def scores(result: dict[str, Any], cascade: bool) -> str:
    def listed(counts: dict[str, int], word: str) -> str:
        return ", ".join(f"{count:,} {word}{name}" for name, count in counts.items()) or "none"

    head = f"Scored {result['pairs']:,} pairs with {result['model_version']} into {result['output']}"
    return (
        f"{head}: {listed(result['decisions'], '')}." + cascade * f"\nStages: {listed(result['stages'], 'ended at ')}."
    )


def search(result: dict[str, Any]) -> str:
    line = "Searched {photos:,} photos for {queries:,} queries with {matcher}, into {output}."
    alone = " {without_candidates:,} had no candidate that was allowed." * bool(result["without_candidates"])
    return (line + alone).format(**result)


def matchers(result: dict[str, Any]) -> str:
    forms = {"matcher": "", "top1": ".0%", "top10": ".0%", "top1_of_three": ".0%", "ranks_to_review": ","}
    forms |= {"review_hours": ".1f", "seconds": ".0f"}
    rows = [["matcher", "rank 1", "top 10", "rank 1 of 3 matches", "ranks to review", "hours", "run time (s)"]]
    rows += [
        ["" if each[name] is None else format(each[name], form) for name, form in forms.items()]
        for each in result["matchers"]
    ]
    advice = (
        "Use {matcher}, and review the top {ranks_to_review:,} to miss at most 5% of matches: "
        "about {review_hours:.1f} hours for these photos, at 3 seconds a look."
    )
    lines = ["{queries:,} queries among {photos:,} photos, in the pose {pose!r}:".format(**result), columns(rows)]
    lines += [advice.format(**result["recommended"]), *(f"Note: {note}" for note in result["notes"])]
    return "\n".join([*lines, f"Plots and tables are in {result['output']}, and in `{program('resight')} ui`."])


def identification(result: dict[str, Any], catalogue: str) -> str:
    statuses = ", ".join(f"{count:,} {status}" for status, count in result["statuses"].items())
    lines = [f"{result['annotations']:,} annotations, with {result['model_version']}: {statuses}."]
    lines += [f"Note: {note}" for note in result["notes"]]
    if not result["budget_holds"]:
        lines.append(
            f"Note: {result['model_version']} has no error budget that holds for your animals, so everything goes to "
            "review. Once you have answered enough, `review` tells you to train your own model."
        )
    elif result["link_above"] is None and result["questions"]:
        lines.append("Note: No match is sure enough to link within budget.false_link, so all go to review.")
    return "\n".join([*lines, *[f"Wrote {result['output']}."] * bool(result["output"]), next_step(result, catalogue)])


def next_step(result: dict[str, Any], catalogue: str) -> str:
    step = f"review --catalogue {catalogue}"
    if not result["questions"]:
        step = f"histories {catalogue} --occasion month -o histories.inp"
    lines = ["The catalogue has {individuals:,} individuals, and {questions:,} open questions.".format(**result)]
    lines += [f"There are enough answers to learn from: {program('resight')} train {catalogue}"] * result["retrain"]
    return "\n".join([*lines, f"Next: {program('resight')} {step}"])


def histories(result: dict[str, Any]) -> str:
    lines = [
        "{individuals:,} individuals on {occasions:,} occasions; {resighted:,} were seen on more than one.".format(
            **result
        )
    ]
    if result["intervals"]:
        lines.append(f"Intervals in {result['unit']}: {' '.join(f'{gap:g}' for gap in result['intervals'])}")
    lines += [f"Group {k}: {name}" for k, name in enumerate(result["groups"], 1)]
    lines += [f"Warning: {warning}" for warning in result["warnings"]]
    return "\n".join([*lines, f"Wrote {', '.join(result['written'])}."])


def drift(result: dict[str, Any]) -> str:
    decisions = ", ".join(f"{count:,} {name}" for name, count in result["decisions"].items())
    lines = ["{pairs:,} pairs that {model_version} judged in full: ".format(**result) + f"{decisions}."]
    for each in result["kinds"]:
        failed = [check["column"] for check in each["failed"]]
        finding = f"{len(failed)} of {each['features']} features are out of their training range"
        finding += f", such as {', '.join(failed[:3])}" * bool(failed)
        lines.append(f"  {each['pairs']:,} {each['kind']}: {finding if each['features'] else 'too few to check'}.")
    if result["other_lines"] or result["unreadable_lines"]:
        left = "Left out: {other_lines:,} lines of other models or with no features, {unreadable_lines:,} unreadable."
        lines.append(left.format(**result))
    advice = "Drift: these photos differ from the training photos, so the error budget may not hold. Label some, and "
    return "\n".join([*lines, advice + "run `resight evaluate`." if result["drifted"] else "No drift."])


def verdict(verdict: "Verdict") -> str:
    shares = [f"  {name:<15} {value:.3f}" for name, value in vars(verdict).items() if name.startswith("p_")]
    return "\n".join([f"{verdict.decision}: {verdict.reason}", *shares, f"  model_version   {verdict.model_version}"])


def census(counts: dict[str, Any]) -> str:
    total, days, others = counts["annotations"], counts["days"], counts["other_columns"]
    read = [ours + f" ({', '.join(theirs)})" * (theirs != [ours]) for ours, theirs in counts["columns"].items()]
    facts = {
        "Format": counts["format"],
        "Columns": ", ".join(read),
        "Not used": ", ".join(others[:8]) + f" and {len(others) - 8} more" * (len(others) > 8),
        "Found": f"{total:,} annotations in {counts['photos']:,} photos, of {counts['animals']:,} animals"
        + f" in {counts['encounters']:,} encounters" * bool(counts["encounters"])
        + f"; {counts['reviews']:,} reviewed pairs" * bool(counts["reviews"]),
        "Names": ", ".join(f"{name!r} {count:,} times" for name, count in counts["commonest"].items()),
        "Species": ", ".join(f"{name} {count:,}" for name, count in list(counts["species"].items())[:8]),
        "Known": ", ".join(f"{column} {count:,}" for column, count in counts["known"].items() if count),
        "Time": "{count:,} day(s), from {first} to {last}".format(**days) if days else "unknown",
        "Place": "unknown" if counts["extent_km"] is None else f"within {counts['extent_km']:,.1f} km",
    }
    lines = [f"{title:<9}{fact}" for title, fact in facts.items() if fact]
    lines += [f"Warning: {warning}" for warning in counts["warnings"]]
    lines.append(counts["training"])
    if not counts["animals"] and not counts["trainable"]:
        lines.append("Or start with no names: `resight identify` makes a catalogue, and you train on your answers.")
    if not counts["animals"] and others:
        lines.append("If one of the unused columns names the animals, give --column identity=HEADER.")
    lines += [f"Wrote {path}." for path in counts.get("written", ())]
    lines += [f"Drew the photos in the pose {counts.get('pose')!r} in {counts.get('preview')}."] * ("preview" in counts)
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
