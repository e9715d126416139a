import re

import numpy as np
import pytest

COLORS = {"0": "#0072B2", "1": "#E69F00", "2": "#009E73", "3": "#D6217F", "-": "#000000"}
RARE_CODE = "3"
SET_CONTROLS_SCRIPT = """<script>
for (const [name, value] of [["split", "batch"], ["slider", 6]]) {
  const control = document.getElementById(`stdd-${name}`);
  control.value = value;
  control.dispatchEvent(new Event("input", { bubbles: true }));
}
</script>"""


@pytest.mark.parametrize(
    ("fragment", "script", "split", "slider_index"),
    [("split=time&stop=2", "", "time", 2), ("", SET_CONTROLS_SCRIPT, "batch", 6)],
    ids=["url_fragment", "controls"],
)
def test_illustration_in_browser_shows_selected_result(
    results_directory, summary, chromium, tmp_path, fragment, script, split, slider_index
):
    page = (results_directory / "illustration.html").read_text(encoding="utf-8")
    assert not re.search(r"src=|href=|url\(|//\w+\.", page)
    (tmp_path / "page.html").write_text(page + script, encoding="utf-8")
    dom, _, _ = chromium(tmp_path / "page.html", fragment).partition("<script>")

    split_data = summary["illustration"]["splits"][split]
    result = split_data["stops"][slider_index]
    holdout_mask = np.array(list(split_data["held"])) == "1"
    true_codes = np.array(list(summary["illustration"]["truth"]))[holdout_mask]
    is_correct = true_codes == np.array(list(result["calls"]))
    expected_percentages = [100 * is_correct.mean(), 100 * is_correct[true_codes == RARE_CODE].mean()]

    assert re.findall(r'class="holdout" fill="(.+?)"', dom) == [COLORS[code] for code in result["calls"]]
    method_name, *percentages = re.findall(r"<output.*?>(.*?)%?</output>", dom)
    assert method_name == result["name"]
    assert list(map(float, percentages)) == pytest.approx(expected_percentages, abs=0.06)
