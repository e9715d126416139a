import base64
import json
import re
import signal
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import sctopoprop as stp
from sctopoprop.app._launch import create_controller

BROWSER_TIMEOUT_MS = 60_000


class AppClient:
    """Sends the requests that the page sends."""

    def __init__(self, controller):
        self.controller = controller

    def call(self, method, **params):
        if "cells" in params:
            mask = np.isin(np.arange(self.controller.n_cells), params["cells"])
            params["cells"] = base64.b64encode(np.packbits(mask, bitorder="little")).decode()
        content = self.controller.answer_request(json.dumps({"method": method, "params": params}))
        text_end = 4 + int.from_bytes(content[:4], "little")

        def decode_array(item):
            if "$array" not in item:
                return item
            return np.frombuffer(content, item["$array"], item["length"], text_end + item["offset"])

        reply = json.loads(content[4:text_end], object_hook=decode_array)
        if "error" in reply:
            raise stp.InputError(reply["error"])
        return reply["value"]

    def get_status(self):
        return self.call("wait_for_status", serial=-1)

    def get_type_id(self, name):
        return {item["name"]: item["id"] for item in self.get_status()["types"]}.get(name, -1)

    def edit(self, method, **params):
        return self.call(method, base=self.get_status()["revision"], **params)

    def label(self, cells, name, scope=None):
        return self.edit("label_cells", scope_id=self.get_type_id(scope), cells=cells, name=name, origin="")

    def get_result(self):
        self.call("get_calls")  # waits for the annotation
        return self.call("get_result")

    def get_labels(self):
        names = {item["id"]: item["name"] for item in self.get_status()["types"]}
        return [names.get(type_id, "") for type_id in self.get_result()["typeIds"]]


@pytest.fixture
def start_app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def create_client(adata, labels=None, *, markers=None, model=None, output=None, **options):
            controller = create_controller(adata, labels, markers, model, output, None, None, options)
            stack.callback(controller.close)
            return AppClient(controller)

        yield create_client


@pytest.fixture
def start_command(blood_adata, tmp_path):
    """Provide a function that runs `sctopoprop label` on `blood_adata`, and returns the process and its URL."""
    stp.io.write_data(blood_adata, tmp_path / "blood.h5ad")
    with ExitStack() as stack:

        def start_process(*arguments):
            command = [sys.executable, "-m", "sctopoprop", "label", "blood.h5ad", "-o", "out.h5ad", "--no-browser"]
            process = subprocess.Popen(
                [*command, *arguments],
                cwd=tmp_path,
                stdout=subprocess.PIPE,
                text=True,
                # A test run in the background inherits SIGINT as ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process, re.search(r"http\S+", process.stdout.readline())[0]

        yield start_process


@pytest.fixture(scope="module")
def browser(chromium_executable):
    expect.set_options(timeout=BROWSER_TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_executable)


@pytest.fixture
def open_page(browser):
    """Provide a function that opens a tab. An uncaught error of the app's scripts fails the test."""
    errors = []
    with browser.new_context(viewport={"width": 1366, "height": 900}) as context:
        context.set_default_timeout(BROWSER_TIMEOUT_MS)

        def open_url(url):
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error.stack or ""))
            page.goto(url)
            return page

        yield open_url
    assert not [stack for stack in errors if "/static/" not in stack]  # JupyterLab's own scripts are there
