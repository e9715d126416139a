import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="requires a POSIX home directory")
TIMEOUT_SECONDS = 300
# 12,000 cells are enough for the compiled neighbour search.
LARGE_DATA_SCRIPT = """
import anndata, numpy, sctopoprop as stp
adata = anndata.AnnData(obsm={"X_pca": numpy.random.default_rng(0).normal(size=(12_000, 4))})
stp.tl.propagate(adata, {"0": "B", "1": "T"}, use_rep="X_pca")
"""


def run_without_cache_directories(directory, *arguments):
    home_path = directory / "home"
    home_path.touch()  # not even root can create a directory below a file
    (directory / "temporary").mkdir()
    cache_variables = ("NUMBA_CACHE_DIR", "MPLCONFIGDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")
    environment = {name: value for name, value in os.environ.items() if name not in cache_variables}
    environment["HOME"] = str(home_path)
    environment["TMPDIR"] = str(directory / "temporary")
    # Without InTreeCacheLocator, numba behaves as if site-packages were read-only.
    environment["NUMBA_CACHE_LOCATOR_CLASSES"] = "UserProvidedCacheLocator,UserWideCacheLocator"
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )


def test_demo_without_cache_directories_succeeds(tmp_path):
    result = run_without_cache_directories(tmp_path, "-m", "sctopoprop", "demo", "--quiet")
    assert result.returncode == 0, result.stderr
    assert "MPLCONFIGDIR" not in result.stderr
    assert (tmp_path / "sctopoprop-demo.png").stat().st_size > 0
    assert list((tmp_path / "temporary").iterdir()) == []


def test_pbmc68k_without_cache_directories_after_numba_import_succeeds(tmp_path):
    result = run_without_cache_directories(tmp_path, "-c", "import numba, sctopoprop as stp; stp.datasets.pbmc68k()")
    assert result.returncode == 0, result.stderr


def test_propagate_large_data_without_cache_directories_succeeds(tmp_path):
    result = run_without_cache_directories(tmp_path, "-c", LARGE_DATA_SCRIPT)
    assert result.returncode == 0, result.stderr
    assert list((tmp_path / "temporary").iterdir()) == []
