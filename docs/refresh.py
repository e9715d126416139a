"""Regenerate docs/results and the README's headline table.

python docs/refresh.py            render the tables and figures from the JSON files in docs/results
python docs/refresh.py FILE ...   first run the full accuracy benchmark on these labelled data files
"""

import json
import re
import sys
from pathlib import Path

from sctopoprop import benchmark
from sctopoprop.benchmark._output import write_files
from sctopoprop.benchmark._speed_table import render_speed_table
from sctopoprop.benchmark._tables import render_cross_study_tables

RESULTS_DIRECTORY = Path(__file__).resolve().parent / "results"
README_PATH = RESULTS_DIRECTORY.parents[1] / "README.md"
HEADLINE_PATTERN = re.compile(r"(?<=<!-- headline -->\n).*?(?=<!-- /headline -->)", re.DOTALL)


def render_results() -> dict[str, str | bytes]:
    """Return the content of each generated file, by file name."""
    summary = json.loads((RESULTS_DIRECTORY / "summary.json").read_bytes())
    speed_path = RESULTS_DIRECTORY / "speed.json"
    speed_records = json.loads(speed_path.read_bytes()) if speed_path.exists() else []
    cross_study_summary = json.loads((RESULTS_DIRECTORY / "cross_study.json").read_bytes())
    return {
        **benchmark.render(summary),
        **render_cross_study_tables(cross_study_summary),
        "speed.md": render_speed_table(speed_records),
    }


def update_readme(headline_table: str) -> None:
    """Replace the text between the README's headline markers."""
    readme = README_PATH.read_text(encoding="utf-8")
    # A function as the replacement keeps backslashes in the table literal.
    readme = HEADLINE_PATTERN.sub(lambda _: f"\n{headline_table}\n", readme)
    write_files(README_PATH.parent, {README_PATH.name: readme})


def main(data_paths: list[Path]) -> None:
    if data_paths:
        benchmark.run(RESULTS_DIRECTORY, size="full", data=data_paths)
    contents = render_results()
    write_files(RESULTS_DIRECTORY, contents)
    update_readme(str(contents["headline.md"]))


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]])
