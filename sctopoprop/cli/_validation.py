"""Validate options and output paths before any data is read."""

import os
from argparse import Namespace
from collections.abc import Collection, Mapping
from pathlib import Path

from sctopoprop._domain.hierarchy import is_ontology
from sctopoprop._domain.marker_sets import check_marker_set_names
from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.file_kinds import FileKind, check_output_kind, detect_file_kind, is_zarr
from sctopoprop._utils.files import check_writable
from sctopoprop.cli._options import MARKER_FILE_PARAMETERS, OPTION_DEPENDENCIES, TRAINING_COMMANDS
from sctopoprop.io._compression import get_suffix, is_gzipped
from sctopoprop.io._mtx_files import list_data_files

TABLE_KINDS: dict[str, FileKind] = {".csv": "text", ".tsv": "text"}
RESULT_KINDS: dict[str, FileKind] = {".h5ad": "h5ad", ".zarr": "zarr", **TABLE_KINDS}
SHEET_KINDS: dict[str, FileKind] = {**TABLE_KINDS, ".xlsx": "xlsx"}
REPORT_KINDS: dict[str, FileKind] = {".html": "html", ".htm": "html"}
SUMMARY_KINDS: dict[str, FileKind] = {".json": "text"}
FIGURE_KINDS: dict[str, FileKind] = {".png": "png", ".pdf": "pdf", ".svg": "svg"}

type Output = tuple[Path, FileKind]


def check_options(args: Namespace) -> None:
    """Reject an option that has no effect without another one."""
    for parameter, required_parameter in OPTION_DEPENDENCIES.items():
        if getattr(args, parameter, None) is not None and getattr(args, required_parameter) is None:
            raise InputError(f"`{parameter}` requires `{required_parameter}`.")
    uses_ontology = is_ontology(getattr(args, "parents", None))
    if isinstance(markers := getattr(args, "markers", None), list):
        _check_marker_sets(args)
    if getattr(args, "tissue", None) is not None and not isinstance(markers, Path) and not uses_ontology:
        raise InputError("`tissue` requires a file in `markers`, or parents='ontology'.")
    if uses_ontology and args.parent_sheet is not None:
        raise InputError("`parent_sheet` applies to a parent file, got parents='ontology'.")
    if getattr(args, "fates", None) and args.time_key is args.root is args.transitions_key is None:
        raise InputError("`fates` requires `time_key`, `root` or `transitions_key`.")
    if args.command in TRAINING_COMMANDS and args.labels is None and args.markers is None:
        raise InputError("`labels`, `markers` or both are required.")


def resolve_result_outputs(args: Namespace) -> list[Output]:
    """Return the validated outputs for the data and the labels. The summaries are validated too."""
    input_paths = list_input_paths(args)
    if args.in_place:
        outputs = [(args.data, _detect_in_place_kind(args.data))]
        input_paths.remove(args.data)
    else:
        outputs = [(path, _get_result_kind(path, args.data)) for path in args.outputs]
    if args.format is not None and all(kind != "text" for _, kind in outputs):
        raise InputError("`format` applies to label tables, and no -o path ends in .csv or .tsv.")
    model_outputs: list[Output] = [(args.model_output, "model")] if getattr(args, "model_output", None) else []
    summaries = [output for output in list_summary_outputs(args) if output[1] != "directory"]
    check_outputs([*outputs, *model_outputs, *summaries], input_paths)
    if args.figures:  # the directory can contain the other inputs and outputs
        check_outputs([(args.figures, "directory")])
        for path in [args.data, *dict(outputs)]:
            if is_same_path(args.figures, path) or _is_inside(args.figures, path):
                raise InputError(f"Cannot write {args.figures}: it is, or is inside, {path}.")
    elif args.figure_format:
        raise InputError("`figure_format` requires `figures`.")
    return outputs


def list_summary_outputs(args: Namespace) -> list[Output]:
    candidates = [(args.summary, SUMMARY_KINDS), (args.composition, TABLE_KINDS), (args.comparison, TABLE_KINDS)]
    candidates += [(path, REPORT_KINDS) for path in args.reports or []]
    outputs = [(path, get_output_kind(path, kinds)) for path, kinds in candidates if path is not None]
    return [*outputs, (args.figures, "directory")] if args.figures else outputs


def list_input_paths(args: Namespace) -> list[Path]:
    """Return every file and directory that the command reads."""
    optional_paths = [getattr(args, parameter, None) for parameter in ("markers", "parents", "model")]
    paths = [*list_data_files(args.data), *optional_paths, get_label_path(args)]
    return [path for path in paths if isinstance(path, Path)]


def get_label_path(args: Namespace) -> Path | None:
    """Return `--labels` if it names a file, and None if it is absent or names an obs column."""
    # Path.expanduser raises for a column name such as "~x".
    path = Path(os.path.expanduser(getattr(args, "labels", None) or ""))  # noqa: PTH111
    return path if path.exists() and not path.is_dir() else None


def get_output_kind(path: Path, kind_by_suffix: Mapping[str, FileKind]) -> FileKind:
    """Return the kind of file that the suffix of `path` selects. Only a table can be gzipped."""
    kind = kind_by_suffix.get(get_suffix(path))
    if kind is None or (is_gzipped(path) and get_suffix(path) not in TABLE_KINDS):
        raise InputError(f"Cannot infer the output format of {path}. Use one of {', '.join(kind_by_suffix)}.")
    return kind


def check_outputs(outputs: Collection[Output], input_paths: Collection[Path] = ()) -> None:
    """Reject an output that is not writable, overlaps another path, or would replace a file of another kind."""
    previous_paths: list[Path] = []
    for path, kind in outputs:
        for input_path in input_paths:
            check_disjoint(path, input_path, "input")
        for previous_path in previous_paths:
            check_disjoint(path, previous_path, "output")
        check_writable(path.resolve())
        check_output_kind(path, kind)
        previous_paths.append(path)


def check_disjoint(path: Path, other_path: Path, role: str) -> None:
    """Reject an output `path` that is, contains or is inside `other_path`, also through links."""
    if is_same_path(path, other_path):
        raise InputError(f"Cannot write {path}: it is the same file as the {role} {other_path}.")
    if _is_inside(path, other_path):
        raise InputError(f"Cannot write {path}: it is inside the {role} {other_path}.")
    if _is_inside(other_path, path):
        raise InputError(f"Cannot write {path}: the {role} {other_path} is inside it.")


def is_same_path(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def _check_marker_sets(args: Namespace) -> None:
    check_marker_set_names(args.markers)
    for parameter in MARKER_FILE_PARAMETERS:
        if getattr(args, parameter) is not None:
            raise InputError(f"`{parameter}` applies to a marker file, but `markers` names built-in sets.")


def _detect_in_place_kind(data_path: Path) -> FileKind:
    if not data_path.exists():
        raise InputError(f"Cannot read {data_path}: no such file or directory.")
    if not (is_zarr(data_path) or (data_path.suffix.lower() == ".h5ad" and data_path.is_file())):
        raise InputError(f"--in-place requires an h5ad file or a zarr store, got {data_path}. Use -o.")
    return detect_file_kind(data_path)


def _get_result_kind(path: Path, data_path: Path) -> FileKind:
    kind = "zarr" if is_zarr(path) else get_output_kind(path, RESULT_KINDS)
    if kind != "text" and data_path.exists() and is_same_path(path, data_path):
        raise InputError(f"The output {path} is the input {data_path}. Use another path, or --in-place instead of -o.")
    return kind


def _is_inside(path: Path, directory: Path) -> bool:
    """A link that is stored in `directory` is inside it, whatever its target."""
    link_directory = path.parent.resolve()
    ancestors = (*path.resolve().parents, link_directory, *link_directory.parents)
    return any(is_same_path(ancestor, directory) for ancestor in ancestors)
