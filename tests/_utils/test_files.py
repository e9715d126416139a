import errno
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from sctopoprop._utils.exceptions import InputError
from sctopoprop._utils.files import lock_output, write_atomically

requires_posix = pytest.mark.skipif(os.name != "posix", reason="requires POSIX signals and file modes")
TIMEOUT_SECONDS = 120


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def write_then_raise(path, error):
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("partial")
        raise error


def test_write_atomically_existing_file_is_replaced_after_block(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("old")
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert temporary_path.name == "labels.csv"
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_write_atomically_existing_directory_is_replaced(tmp_path):
    (tmp_path / "output/old").mkdir(parents=True)
    with write_atomically(tmp_path / "output") as temporary_path:
        (temporary_path / "new").mkdir(parents=True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["new", "output"]


def test_write_atomically_new_file_has_default_mode(tmp_path):
    (tmp_path / "expected.csv").touch()
    with write_atomically(tmp_path / "actual.csv") as temporary_path:
        temporary_path.write_text("new")
    assert get_mode(tmp_path / "actual.csv") == get_mode(tmp_path / "expected.csv")


@requires_posix
def test_write_atomically_private_file_is_never_readable_by_others(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("old")
    path.chmod(0o600)
    os.utime(path, (0, 0))
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        staging_directory = tmp_path / temporary_path.relative_to(tmp_path).parts[0]
        assert get_mode(staging_directory) == 0o700
    assert get_mode(path) == 0o600
    assert path.stat().st_mtime > 0


@requires_posix
def test_write_atomically_symbolic_link_is_followed(tmp_path):
    (tmp_path / "labels.csv").write_text("old")
    (tmp_path / "link.csv").symlink_to("labels.csv")
    with write_atomically(tmp_path / "link.csv") as temporary_path:
        temporary_path.write_text("new")
    assert (tmp_path / "link.csv").is_symlink()
    assert (tmp_path / "labels.csv").read_text() == "new"


def test_write_atomically_interrupt_leaves_no_file(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write_then_raise(tmp_path / "labels.csv", KeyboardInterrupt())
    assert list(tmp_path.iterdir()) == []


def test_write_atomically_full_disk_is_reported_in_one_line(tmp_path):
    error = RuntimeError("close failed\ndetails")
    error.__context__ = OSError(errno.ENOSPC, "write failed\ndetails")
    with pytest.raises(OSError, match=r"Cannot write .*labels\.csv: No space left on device$"):
        write_then_raise(tmp_path / "labels.csv", error)


def test_write_atomically_missing_directory_raises(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        write_then_raise(tmp_path / "absent/labels.csv", AssertionError())


def test_write_atomically_read_only_file_raises(tmp_path, monkeypatch):
    path = tmp_path / "labels.csv"
    path.write_text("old")
    monkeypatch.setattr(os, "access", lambda checked_path, _: checked_path != path)  # root ignores file modes
    with pytest.raises(InputError, match="read-only"):
        write_then_raise(path, AssertionError())


def test_write_atomically_other_kind_is_kept(tmp_path):
    path = tmp_path / "figure.csv"
    path.write_bytes(b"%PDF-1.7")
    with pytest.raises(InputError, match="would replace a PDF"), write_atomically(path) as temporary_path:
        temporary_path.write_text("cell,label")
    assert path.read_bytes() == b"%PDF-1.7"
    assert list(tmp_path.iterdir()) == [path]


@requires_posix
@pytest.mark.parametrize("statement", ["send_sigterm()", "weakref.finalize(set(), send_sigterm)"])
def test_write_atomically_sigterm_cleans_up_and_terminates(tmp_path, statement):
    path = tmp_path / "labels.csv"
    path.write_text("old")
    program = f"""
import signal, sys, time, weakref
from sctopoprop._utils.files import write_atomically
def send_sigterm():
    signal.raise_signal(signal.SIGTERM)
with write_atomically(sys.argv[1]) as temporary_path:
    temporary_path.write_text("partial")
    {statement}
    for _ in range(1000):
        time.sleep(0.01)
"""
    result = subprocess.run([sys.executable, "-c", program, path], capture_output=True, timeout=TIMEOUT_SECONDS)
    assert result.stderr == b""
    assert result.returncode == -signal.SIGTERM
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_write_atomically_sigterm_handler_is_restored(tmp_path):
    expected = signal.getsignal(signal.SIGTERM)
    with write_atomically(tmp_path / "labels.csv") as temporary_path:
        temporary_path.write_text("new")
    assert signal.getsignal(signal.SIGTERM) == expected


def test_write_atomically_concurrent_updates_are_serialized(tmp_path):
    path = tmp_path / "counter.txt"
    path.write_text("0")
    update_count = 40

    def increment_counter(_):
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(str(int(path.read_text()) + 1))

    with ThreadPoolExecutor(max_workers=4) as executor:
        list(executor.map(increment_counter, range(update_count)))
    assert int(path.read_text()) == update_count
    assert list(tmp_path.iterdir()) == [path]


def test_lock_output_nested_write_keeps_lock_file(tmp_path):
    path = tmp_path / "labels.csv"
    with lock_output(path):
        with write_atomically(path) as temporary_path:
            temporary_path.write_text("new")
        assert (tmp_path / ".labels.csv.lock").exists()
    assert list(tmp_path.iterdir()) == [path]
