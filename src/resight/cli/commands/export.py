"""`resight export`: write a model or a catalogue as one file, or in the form that another program reads."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from resight.cli import options
from resight.cli.options import Result
from resight.cli.paths import add_output
from resight.runtime.errors import InputError

SUMMARY = "write a model or a catalogue as one file, to use elsewhere"


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the arguments."""
    add_output(
        parser,
        "-o",
        "--output",
        metavar="FILE",
        required=True,
        is_export=True,
        help="the file to write, such as zebras.resight",
    )
    parser.add_argument("--pyfunc", action="store_true", help="write a folder for mlflow.pyfunc.load_model instead")
    options.add_model(parser)
    group = parser.add_argument_group("exporting a catalogue")
    group.add_argument("--catalogue", type=Path, metavar="DIR", help="write this catalogue, and no model")
    group.add_argument("--no-places", action="store_true", help="leave out all coordinates, also those in the photos")
    group.add_argument(
        "--camtrap-dp",
        type=Path,
        metavar="PACKAGE",
        help="copy this package to the folder -o, with the catalogue's individuals as its individualID",
    )
    options.add_json(parser)


def run(args: Namespace) -> Result:
    """Write the catalogue if one is given, and otherwise the model."""
    if args.catalogue and (args.model or args.pyfunc):
        raise InputError("--model and --pyfunc export a model. Give them without --catalogue.")
    if (args.no_places or args.camtrap_dp) and not args.catalogue:
        raise InputError("--no-places and --camtrap-dp need --catalogue.")
    if args.no_places and args.camtrap_dp:
        raise InputError("A Camtrap DP package keeps all its other cells, and so its places. Leave out --no-places.")
    return _export_catalogue(args) if args.catalogue else _export_model(args)


def _export_catalogue(args: Namespace) -> Result:
    from resight.catalogue.camtrap import write_camtrap
    from resight.catalogue.exchange import export_catalogue
    from resight.catalogue.reading import catalogue_at
    from resight.catalogue.store import CatalogueStore

    catalogue = catalogue_at(args.catalogue) or CatalogueStore(args.catalogue)
    if args.camtrap_dp:
        result = write_camtrap(catalogue.state(), args.camtrap_dp, args.output)._asdict()
        line = f"Wrote {args.output}, in which {result['observations']:,} observations have their individual."
    else:
        result = export_catalogue(catalogue, args.output, places=not args.no_places)._asdict()
        line = (
            "Wrote {annotations:,} annotations of {individuals:,} individuals".format(**result) + f" to {args.output}."
        )
    return result | {"output": str(args.output)}, "\n".join([line, *(f"Note: {note}" for note in result["notes"])])


def _export_model(args: Namespace) -> Result:
    """Write the model as a verifier file, or as an MLflow model."""
    from resight.ops.loading import load_verifier, read_verifier

    verifier = load_verifier(args.model) if args.pyfunc else read_verifier(args.model)  # only a pyfunc is code
    if args.pyfunc:
        from resight.ops.exporting import save_pyfunc

        save_pyfunc(verifier, args.output)
    else:
        verifier.save(args.output)
    result = {"output": str(args.output), "model_version": verifier.version}
    return result, f"Wrote {verifier.version} to {args.output}."
