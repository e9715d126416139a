"""The argument parser. It imports only the standard library, so that `--help` is fast."""

from argparse import Action, ArgumentError, ArgumentParser, Namespace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, NoReturn

from sctopoprop.cli._console import escape_control_characters
from sctopoprop.cli._exit_status import ExitStatus
from sctopoprop.cli._options import DATA_COMMANDS, OPTION_GROUPS, RESULT_COMMANDS, parse_path

COMMAND_DESCRIPTIONS = {
    "demo": "Annotate 700 bundled blood cells from a few of their labels.",
    "annotate": "Annotate every cell from a few labels or from marker genes.",
    "label": "Label cells interactively in a browser.",
    "suggest": "Add the most informative cells to label to a suggestion sheet.",
    "fit": "Fit a model on a labelled reference.",
    "predict": "Annotate a query with a fitted model.",
    "conformal": "Calibrate the prediction sets of annotated data on held-out labels.",
    "benchmark": "Measure accuracy or speed, and write tables and figures.",
}
DEFAULT_N_SUGGESTIONS = 40
DEFAULT_DEMO_OUTPUT = "sctopoprop-demo.png"
DEFAULT_BENCHMARK_OUTPUT = "sctopoprop-benchmark"
OUTPUT_FLAGS = ("-o", "--output")


class StoreOnceAction(Action):
    """Store a value. A repeated option is an error, where argparse would silently keep the last value."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None) -> None:
        if not record_occurrence(namespace, self.dest):
            raise ArgumentError(self, "can be given only once")
        setattr(namespace, self.dest, values)


class ExtendOutputsAction(Action):
    """Extend a list. Unlike with argparse's "extend", the first occurrence replaces the default."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, values: Any, flag: str | None = None) -> None:
        previous_values = [] if record_occurrence(namespace, self.dest) else getattr(namespace, self.dest)
        setattr(namespace, self.dest, [*previous_values, *values])


class CommandParser(ArgumentParser):
    """A parser with single-line errors, no abbreviated flags and no repeated single-value options."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, suggest_on_error=True, **settings)
        self.register("action", None, StoreOnceAction)

    def error(self, message: str) -> NoReturn:
        self.exit(ExitStatus.USAGE_ERROR, f"error: {escape_control_characters(message)}. See '{self.prog} --help'.\n")


def record_occurrence(namespace: Namespace, destination: str) -> bool:
    """Record that an option was given, and return whether this is its first occurrence."""
    given_options = vars(namespace).setdefault("given_options", set())
    is_first = destination not in given_options
    given_options.add(destination)
    return is_first


def build_parser() -> ArgumentParser:
    parser = CommandParser(
        prog="sctopoprop", description="Annotate single cells from a few labels, with calibrated uncertainty."
    )
    parser.add_argument("--version", action="version", version=f"sctopoprop {get_version()}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command, description in COMMAND_DESCRIPTIONS.items():
        command_parser = subparsers.add_parser(command, help=description, description=description)
        _add_inputs(command_parser, command)
        _add_outputs(command_parser, command)
        for title, options in OPTION_GROUPS.items():
            group = command_parser.add_argument_group(title)  # the help omits empty groups
            for option in options:
                if command in option.commands:
                    group.add_argument(option.flag, **option.settings)
    return parser


def _add_inputs(parser: ArgumentParser, command: str) -> None:
    if command == "conformal":
        _add_conformal_inputs(parser)
    if command in DATA_COMMANDS:
        help = "h5ad, zarr, 10x h5, loom, a .mtx file or its directory, or a text matrix"
        parser.add_argument("data", metavar="DATA", type=parse_path, help=help)
    if command == "predict":
        parser.add_argument("--model", metavar="MODEL", type=parse_path, required=True, help="file of 'sctopoprop fit'")
    if command == "suggest":
        help = "number of rows to add (default: %(default)s)"
        parser.add_argument("-n", type=int, default=DEFAULT_N_SUGGESTIONS, help=help)


def _add_conformal_inputs(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", type=parse_path, help="h5ad or zarr output of annotate or predict")
    help = "label file or obs column with the true types of random cells that were not used for training"
    parser.add_argument("--calibration", "--labels", dest="labels", metavar="FILE|COLUMN", required=True, help=help)
    parser.add_argument("--model", metavar="MODEL", type=parse_path, help="the model that annotated DATA")
    parser.add_argument("--model-output", metavar="MODEL", type=parse_path, help="write a calibrated copy of --model")


def _add_outputs(parser: ArgumentParser, command: str) -> None:
    repeatable: dict[str, Any] = {"dest": "outputs", "type": _parse_path_list, "action": ExtendOutputsAction}
    if command in RESULT_COMMANDS:
        destination = parser.add_mutually_exclusive_group(required=True)
        help = ".h5ad, .zarr, .csv or .tsv output; can be repeated"
        destination.add_argument(*OUTPUT_FLAGS, metavar="OUTPUT", help=help, **repeatable)
        destination.add_argument("--in-place", action="store_true", help="add the results to DATA")
    elif command == "fit":
        help = "model file; can be repeated"
        parser.add_argument(*OUTPUT_FLAGS, metavar="MODEL", required=True, help=help, **repeatable)
    elif command == "label":
        help = ".h5ad or .zarr output; the journal and the other outputs are written beside it"
        parser.add_argument(*OUTPUT_FLAGS, metavar="OUTPUT", type=parse_path, required=True, help=help)
    elif command == "demo":
        help = ".png, .pdf or .svg file; can be repeated (default: %(default)s)"
        parser.add_argument(*OUTPUT_FLAGS, metavar="FIGURE", default=DEFAULT_DEMO_OUTPUT, help=help, **repeatable)
    elif command == "suggest":
        help = ".csv, .tsv or .xlsx sheet; if it exists, its filled rows are used as labels"
        parser.add_argument(*OUTPUT_FLAGS, metavar="SHEET", type=parse_path, required=True, help=help)
    else:
        help = "output directory (default: %(default)s)"
        parser.add_argument(*OUTPUT_FLAGS, metavar="DIR", type=parse_path, default=DEFAULT_BENCHMARK_OUTPUT, help=help)


def _parse_path_list(text: str) -> list[Path]:
    """argparse also converts a default with this function, so `outputs` is always a list."""
    return [parse_path(text)]


def get_version() -> str:
    try:
        return version("sctopoprop")
    except PackageNotFoundError:
        return "(not installed)"
