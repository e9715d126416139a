"""The widget, used in JupyterLab through a real browser."""

import json
import os
import secrets
import subprocess
import sys
import time

import nbformat
import pytest
from playwright.sync_api import expect

import sctopoprop as stp

START_TIMEOUT_SECONDS = 120
CELLS = [
    'import sctopoprop as stp\nadata = stp.io.read_data("blood.h5ad")\nstp.app.create_widget(adata, markers="auto")',
    'print("Types:", *sorted(set(adata.obs["stp"])), sep="|")',
]


def wait_for_server_info(runtime_directory, process):
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while time.monotonic() < deadline and process.poll() is None:
        for path in runtime_directory.glob("jpserver-*.json"):
            if (text := path.read_text()).endswith("}"):
                return json.loads(text)
        time.sleep(0.1)
    raise TimeoutError("JupyterLab did not start")


@pytest.fixture
def notebook_url(blood_adata, tmp_path):
    stp.io.write_data(blood_adata, tmp_path / "blood.h5ad")
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, CELLS)))
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python"}
    nbformat.write(notebook, tmp_path / "label.ipynb")
    directories = {f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", f"--IdentityProvider.token={secrets.token_hex()}"),
        *("--LabApp.news_url=", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"),
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | directories) as process:
        try:
            info = wait_for_server_info(tmp_path / "RUNTIME", process)
            yield f"{info['url']}doc/tree/label.ipynb?token={info['token']}"
        finally:
            process.terminate()


def test_widget_labels_by_keyboard_and_saves_to_adata(notebook_url, open_page):
    page = open_page(notebook_url)
    page.get_by_text("(ipykernel) | Idle").wait_for()
    page.locator(".jp-Cell .cm-content").first.click()
    page.keyboard.press("Control+Enter")
    # Until the first annotation arrives, all cells are unassigned.
    expect(page.locator(".legend li")).to_have_text(["B cell80", "CD4 T cell80", "CD8 T cell80", "Unassigned80"])
    page.get_by_role("button", name="Unassigned", exact=True).click()
    expect(page.locator(".heading h3")).to_have_text("80 cells selected")
    page.keyboard.press("b")  # in JupyterLab, it would insert a cell
    page.keyboard.press("n")
    page.keyboard.type("Other\n")
    expect(page.locator(".legend li")).to_have_text(["B cell80", "CD4 T cell80", "CD8 T cell80", "Other80"])
    page.get_by_role("button", name="Save…").click()
    page.get_by_role("button", name="Save data with results").click()
    page.locator(".success").wait_for()
    page.keyboard.press("Escape")

    expect(page.locator(".jp-Cell")).to_have_count(2)
    page.locator(".jp-Cell .cm-content").last.click()
    page.keyboard.press("Control+Enter")
    expect(page.locator(".jp-Cell").last).to_contain_text("Types:|B cell|CD4 T cell|CD8 T cell|Other")
