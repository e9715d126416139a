"""The write path of every output: atomic, locked, and with the permissions of the file that it replaces."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.file_kinds import check_output_kind, detect_file_kind
from sctopoprop._utils.logging import logger
from sctopoprop._utils.permissions import copy_permissions
from sctopoprop._utils.signals import unwind_on_sigterm
from sctopoprop._utils.typing import FilePath

STORAGE_ERROR_NUMBERS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
LOCK_FILE_MODE = 0o666  # the file is empty, and another user of the directory must be able to wait for it


@contextmanager
def write_atomically(path: FilePath) -> Iterator[Path]:
    """Yield a temporary path, whose file or directory replaces `path` if the block succeeds.

    The block holds the lock of `path`, so it can read the existing file without losing a concurrent update.

    Raises `InputError` if `path` is read-only or a file of another kind, and `OSError` if the disk is full.
    """
    target = Path(path).expanduser().resolve()
    with lock_output(target), create_staging_directory(target) as staging_directory:
        # The name selects the format in some writers, so it is that of `path` even if `path` is a link.
        temporary_path = staging_directory / "new" / Path(path).name
        temporary_path.parent.mkdir()
        yield temporary_path
        if target.exists():
            check_output_kind(path, detect_file_kind(temporary_path))
            flush_to_disk(temporary_path)
            copy_permissions(target, temporary_path)
        replace_path(temporary_path, target, backup_path=staging_directory / "old")


@contextmanager
def lock_output(path: FilePath) -> Iterator[None]:
    """Wait until no other process or thread writes `path`, and exclude them during the block. It is reentrant."""
    from filelock import FileLock, Timeout

    target = Path(path).expanduser().resolve()
    check_writable(target)
    lock_path = target.with_name(f".{target.name}.lock")
    lock = FileLock(lock_path, mode=LOCK_FILE_MODE, is_singleton=True)
    with unwind_on_sigterm(), report_storage_errors(target):
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger.warning("Waiting for another process to finish writing %s.", target)
            lock.acquire()
        try:
            yield
        finally:
            # On POSIX, a waiter retries if its lock file was unlinked. On Windows, release() deletes the file.
            if lock.lock_counter == 1:
                with suppress(OSError):
                    lock_path.unlink()
            lock.release()


@contextmanager
def create_staging_directory(target: Path) -> Iterator[Path]:
    """Yield a temporary directory on the file system of `target`. Only its owner can read it."""
    with TemporaryDirectory(prefix=".partial-", dir=target.parent) as directory:
        yield Path(directory)


def check_writable(target: Path) -> None:
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {target}: the directory {target.parent} does not exist.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"Cannot write {target}: no write permission for the directory {target.parent}.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {target}: it is read-only.")


@contextmanager
def report_storage_errors(target: Path) -> Iterator[None]:
    """Replace any error that a full disk, a quota or a file size limit caused with a one-line `OSError`."""
    try:
        yield
    except Exception as error:
        error_number = find_storage_error_number(error)
        if error_number is None:
            raise
        raise OSError(error_number, f"Cannot write {target}: {os.strerror(error_number)}") from None


def find_storage_error_number(error: BaseException | None) -> int | None:
    """Search the exception chain, because a writer often fails again when it closes the file."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in STORAGE_ERROR_NUMBERS:
            return error.errno
        error = error.__context__
    return None


def flush_to_disk(path: Path) -> None:
    """Make the content durable, so that a power failure after the rename cannot lose both versions."""
    if path.is_dir():
        for entry in path.iterdir():
            flush_to_disk(entry)
        return
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def replace_path(source: Path, target: Path, *, backup_path: Path) -> None:
    try:
        if target.is_dir():  # a rename cannot replace a non-empty directory
            target.rename(backup_path)
        source.replace(target)
    finally:
        if backup_path.exists() and not target.exists():
            backup_path.rename(target)
