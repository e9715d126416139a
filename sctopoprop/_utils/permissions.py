"""Give a new file or directory tree the permissions of the one that it replaces or extends."""

import os
import shutil
from contextlib import suppress
from pathlib import Path


def copy_permissions(source: Path, target: Path) -> None:
    """Copy the group, the mode and the access control list of `source` to `target`.

    In a directory tree, each entry follows the entry of the same name in `source`. An entry with no counterpart
    follows the nearest directory of `source`, or a file in that directory.
    """
    if not target.is_dir():
        copy_entry_permissions(source, target)
        return
    default_file = next((entry for entry in source.iterdir() if entry.is_file()), None)
    copy_tree_permissions(source, default_file, target)


def copy_tree_permissions(source: Path, default_file: Path | None, target: Path) -> None:
    for entry in target.iterdir():
        counterpart = source / entry.name
        if entry.is_dir():
            copy_tree_permissions(counterpart if counterpart.is_dir() else source, default_file, entry)
        elif counterpart.is_file():
            copy_entry_permissions(counterpart, entry)
        elif default_file is not None:
            copy_entry_permissions(default_file, entry)
    copy_entry_permissions(source, target)


def copy_entry_permissions(source: Path, target: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # only a member of the group may assign it
            os.chown(target, -1, source.stat().st_gid)
    shutil.copystat(source, target)
    os.utime(target)  # copystat also copied the modification time
