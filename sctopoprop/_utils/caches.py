"""Cache directories of numba and matplotlib for an account that has no writable home directory."""

import atexit
import os
import shutil
import sys
import tempfile
from pathlib import Path

CACHE_VARIABLES = ("NUMBA_CACHE_DIR", "MPLCONFIGDIR")


def ensure_writable_caches() -> None:
    """Point the unset cache variables at a temporary directory if the user's cache directory is not writable.

    In a read-only install, `import scanpy` and `import pynndescent` fail without a directory for numba's cache.
    """
    unset_variables = [name for name in CACHE_VARIABLES if not os.environ.get(name)]
    if not unset_variables or _is_user_cache_writable():
        return
    directory = tempfile.mkdtemp(prefix="sctopoprop-cache-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    os.environ.update(dict.fromkeys(unset_variables, directory))
    if numba_config := sys.modules.get("numba.core.config"):  # numba reads the variable on import
        numba_config.reload_config()


def _is_user_cache_writable() -> bool:
    try:
        directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    except RuntimeError:  # the user ID has no home directory
        return False
    existing_path = next(path for path in (directory, *directory.parents) if path.exists())
    return existing_path.is_dir() and os.access(existing_path, os.W_OK)
