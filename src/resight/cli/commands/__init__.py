"""One module per subcommand, each with a `SUMMARY`, `add_arguments(parser)` and `run(args)`.

`run` returns a `Result`, which `cli.main` prints. To add a command, write such a module and list it in `COMMANDS`.
A module imports the rest of the package inside `run`, so that a command loads only what it uses.
"""

from resight.cli.commands import (
    bundle,
    check,
    compare,
    detect,
    drift,
    evaluate,
    export,
    histories,
    identify,
    models,
    promote,
    review,
    score,
    search,
    serve,
    simulate,
    survey,
    train,
    trust,
    ui,
    verify,
)

#: In the order of `resight --help`.
COMMANDS = {
    "train": train,
    "check": check,
    "detect": detect,
    "verify": verify,
    "score": score,
    "search": search,
    "compare": compare,
    "evaluate": evaluate,
    "identify": identify,
    "review": review,
    "survey": survey,
    "histories": histories,
    "simulate": simulate,
    "models": models,
    "promote": promote,
    "export": export,
    "trust": trust,
    "ui": ui,
    "serve": serve,
    "drift": drift,
    "bundle": bundle,
}
