"""The manual and the README agree with the JSON files in docs/results."""

import json
import runpy
from hashlib import sha256
from pathlib import Path

import pytest

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"
RESULTS_DIRECTORY = DOCS_DIRECTORY / "results"
STALE_MESSAGE = "run docs/refresh.py"


@pytest.fixture(scope="module")
def refresh_namespace():
    return runpy.run_path(str(DOCS_DIRECTORY / "refresh.py"))


@pytest.fixture(scope="module")
def rendered_files(refresh_namespace):
    return refresh_namespace["render_results"]()


def test_render_results_text_files_match_committed_files(rendered_files):
    assert {path.name for path in RESULTS_DIRECTORY.iterdir() if path.suffix != ".json"} == set(rendered_files)
    for name, content in rendered_files.items():
        if isinstance(content, str):
            assert (RESULTS_DIRECTORY / name).read_text(encoding="utf-8") == content, STALE_MESSAGE


def test_render_results_committed_images_have_summary_digest(rendered_files):
    """Pixels differ between versions of matplotlib, so the digest in the metadata is compared instead."""
    results = json.loads((RESULTS_DIRECTORY / "summary.json").read_bytes())["results"]
    expected_digest = sha256(json.dumps(results).encode()).hexdigest().encode()
    for name, content in rendered_files.items():
        if isinstance(content, bytes):
            assert expected_digest in (RESULTS_DIRECTORY / name).read_bytes(), STALE_MESSAGE


def test_render_results_files_are_referenced_in_manual(rendered_files):
    manual = "".join(path.read_text(encoding="utf-8") for path in DOCS_DIRECTORY.glob("*.md"))
    assert {name for name in rendered_files if f"results/{name}" not in manual} <= {"headline.md"}


def test_render_results_headline_matches_readme(refresh_namespace, rendered_files):
    readme = (DOCS_DIRECTORY.parent / "README.md").read_text(encoding="utf-8")
    actual = refresh_namespace["HEADLINE_PATTERN"].findall(readme)
    assert actual == [f"\n{rendered_files['headline.md']}\n"], STALE_MESSAGE
