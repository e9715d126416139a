"""Output files, provenance and Markdown tables, for both benchmarks."""

import platform
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path

from joblib import cpu_count

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.files import write_atomically
from sctopoprop.benchmark._measurements import Record

RECORDED_PACKAGES = ("sctopoprop", "numpy", "scipy", "scikit-learn", "scanpy")
MARKDOWN_SYNTAX = re.compile(r"([\\`*\[\]<>|$&{~]|\b_|_\b)")


def validate_output_directory(path: Path) -> Path:
    """Return the expanded path. Raise before a long run if a file prevents creating the directory."""
    directory = Path(path).expanduser()
    existing_path = next(candidate for candidate in (directory, *directory.resolve().parents) if candidate.exists())
    if not existing_path.is_dir():
        raise InputError(f"Cannot create the output directory {path}: {existing_path} is a file.")
    return directory


def write_files(directory: Path, contents: Mapping[str, str | bytes]) -> None:
    """Write each content under its file name. No file is replaced until all are written."""
    directory.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for name, content in contents.items():
            temporary_path = stack.enter_context(write_atomically(directory / name))
            temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def get_provenance(extra_packages: Iterable[str] = ()) -> Record:
    """Return the machine type and the versions of the installed packages."""
    versions = {"Python": platform.python_version()}
    for name in (*RECORDED_PACKAGES, *extra_packages):
        for distribution in metadata.distributions(name=name):
            versions[name] = distribution.version
    return {"machine": f"{platform.system()} on {platform.machine()}, {cpu_count()} cores", "versions": versions}


def format_markdown_table(rows: list[Record]) -> str:
    """Return a table with one column per key. Markdown syntax in the values is escaped."""
    if not rows:
        return "Not measured.\n"
    header = list(dict.fromkeys(name for row in rows for name in row))
    lines = [header, ["---"] * len(header)]
    for row in rows:
        lines.append([row.get(name, "") for name in header])
    return "".join(f"| {' | '.join(map(_escape_markdown, line))} |\n" for line in lines)


def _escape_markdown(value: object) -> str:
    single_line = " ".join(str(value).split())
    return MARKDOWN_SYNTAX.sub(r"\\\1", single_line)
