import os
import stat

import pytest

from sctopoprop._utils.permissions import copy_permissions


@pytest.mark.skipif(os.name != "posix", reason="requires POSIX file modes")
def test_copy_permissions_tree_follows_counterparts_and_defaults(tmp_path):
    source_modes = {"": 0o750, "metadata": 0o640, "private": 0o700, "private/chunk": 0o600}
    expected_modes = source_modes | {"added": 0o750, "added/chunk": 0o640, "private/added": 0o700}
    for tree, names in (("source", source_modes), ("target", expected_modes)):
        for name in names:
            path = tmp_path / tree / name
            if name.endswith(("metadata", "chunk")):
                path.touch()
            else:
                path.mkdir()
    for name, mode in source_modes.items():
        (tmp_path / "source" / name).chmod(mode)
    copy_permissions(tmp_path / "source", tmp_path / "target")
    assert {
        name: stat.S_IMODE((tmp_path / "target" / name).stat().st_mode) for name in expected_modes
    } == expected_modes
