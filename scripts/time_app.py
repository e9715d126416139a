"""Time the labelling app in Chromium, as `docs/app.md` reports it. It requires the extra `test`.

It starts `sctopoprop label` with five labels per type, names suggestions by keyboard, and prints the median and the
longest time from the key press to the first frame that shows the preview or the annotation, and to the annotation.
"""

import argparse
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from playwright.sync_api import Page, sync_playwright

import sctopoprop as stp

LABELS_PER_TYPE = 5
N_KEY_PRESSES = 9  # within one round of suggestions
READING_TIME_MS = 1000
TIMEOUT_MS = 600_000
TIME_LABEL = """(revision) => new Promise((resolve) => {
    const map = document.querySelector(".map-surface");
    const start = performance.now();
    const times = {};
    const observer = new MutationObserver(() => {
        const seconds = (performance.now() - start) / 1000;
        const isFinal = Number(map.dataset.revision) >= revision;
        if (isFinal || Number(map.dataset.pendingLabels) > 1) times.recoloured ??= seconds;
        if (isFinal) resolve({ ...times, annotated: seconds }, observer.disconnect());
    });
    observer.observe(map, { attributes: true });
    map.dispatchEvent(new KeyboardEvent("keydown", { key: "Enter", bubbles: true }));
})"""


def time_labels(page: Page) -> pd.DataFrame:
    rows = []
    for revision in range(1, N_KEY_PRESSES + 1):
        page.locator(".names button").first.wait_for()
        page.wait_for_timeout(READING_TIME_MS)
        rows.append(page.evaluate(TIME_LABEL, revision))
    return pd.DataFrame(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--truth", default="cell_type", help="obs column of true cell types")
    options = parser.parse_args()
    true_types = stp.io.read_data(options.data).obs[options.truth]
    labels = true_types.sample(frac=1, random_state=0).groupby(true_types, observed=True).head(LABELS_PER_TYPE)
    with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
        labels.rename("label").rename_axis("cell").to_csv(f"{directory}/labels.csv")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(TIMEOUT_MS)
        command = [sys.executable, "-m", "sctopoprop", "label", options.data, "--labels", f"{directory}/labels.csv"]
        command += ["-o", f"{directory}/out.h5ad", "--no-browser", "--quiet"]
        start_time = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout is not None
                page.goto(re.findall(r"http\S+", process.stdout.readline())[0])
                page.locator(".map-surface[data-revision]").wait_for()
                print(f"First map: {time.perf_counter() - start_time:.1f} s")
                print(time_labels(page).agg(["median", "max"]).round(2))
            finally:
                process.kill()


if __name__ == "__main__":
    main()
