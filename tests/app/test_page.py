"""The command `sctopoprop label`, used through a real browser."""

import signal

import numpy as np
from playwright.sync_api import expect

import sctopoprop as stp

EXIT_TIMEOUT_SECONDS = 60
MARKUP_NAME = "<img src=x onerror=fail()> & =1+1"
COUNT_PIXELS = """(canvas, color) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((_, i) => i % 4 === 3 && color.every((value, j) => data[i - 3 + j] === value)).length;
}"""


def wait_for_revision(page, revision):
    page.locator(f'.map-surface[data-revision="{revision}"]').wait_for()


def expect_legend(page, counts):
    expect(page.locator(".legend li")).to_have_text([f"{name}{count}" for name, count in counts.items()])


def type_name(page, name):
    page.get_by_role("combobox", name="Name of the type").wait_for()
    page.keyboard.press("n")
    page.keyboard.type(name)
    page.keyboard.press("Enter")


def draw_lasso_around_map(page):
    box = page.locator(".overlay").bounding_box()
    corners = np.array([[0.99, 0.01], [0.99, 0.99], [0.01, 0.99], [0.01, 0.01]]) * [box["width"], box["height"]]
    first_corner, *other_corners = corners + np.array([box["x"], box["y"]])
    page.keyboard.press("l")
    page.mouse.move(*first_corner)
    page.mouse.down()
    for corner in other_corners:
        page.mouse.move(*corner)
    page.mouse.up()


def test_whole_loop_from_no_labels_to_saved_file(blood_adata, start_command, open_page, tmp_path):
    process, url = start_command()
    assert url.startswith("http://127.0.0.1:")
    page = open_page(url)
    for revision in range(1, 11):
        expect(page.locator(".heading h3")).to_have_text(f"Suggestion {revision} of 10")
        page.locator('.names[aria-busy="false"]').wait_for()
        if page.locator(".genes button").first.text_content() in blood_adata.var_names[60:80]:  # no set lists these
            type_name(page, MARKUP_NAME)
        else:
            page.keyboard.press("Enter")
        wait_for_revision(page, revision)
    expect_legend(page, {MARKUP_NAME: 80, "B cell": 80, "T cell": 160})
    assert page.locator("img").count() == 0
    assert page.get_by_role("img", name="Map of the cells").evaluate(COUNT_PIXELS, [0xFF, 0x7F, 0x0E]) > 0
    page.locator(".names button").first.wait_for()
    page.keyboard.press("w")
    expect(page.locator(".explanation")).to_have_count(2)

    page.get_by_role("button", name="Edit T cell").click()
    page.get_by_role("button", name="Split").click()
    expect_legend(page, {"T cell, not split": 160})
    for revision, (gene, name) in enumerate([("CD8A", "CD8"), ("CD40LG", "CD4")], 11):
        page.keyboard.press("g")
        page.keyboard.type(f"{gene.lower()}\n")
        expect(page.get_by_role("combobox", name="Colour by", exact=True).locator(":checked")).to_have_text(gene)
        page.get_by_role("button", name="Select these cells").click()
        expect(page.locator(".genes")).to_contain_text(gene)
        type_name(page, name)
        wait_for_revision(page, revision)
    page.get_by_role("button", name="All 320 cells").click()
    expect_legend(page, {MARKUP_NAME: 80, "B cell": 80, "T cell": 160, "CD4": 80, "CD8": 80})

    page.keyboard.press("Control+s")
    expect(page.locator("pre")).to_contain_text("within='stp_level1'")
    page.get_by_role("button", name="Save label table").click()
    expect(page.locator(".success")).to_contain_text("out.labels.csv")
    process.send_signal(signal.SIGINT)
    assert process.wait(EXIT_TIMEOUT_SECONDS) == 0
    assert list(stp.io.read_data(tmp_path / "out.h5ad").obs["stp"][::80]) == ["B cell", "CD4", "CD8", MARKUP_NAME]


def test_lasso_within_type_and_type_edits_survive_killed_server(start_command, open_page):
    process, url = start_command("--markers", "human_immune")
    page = open_page(url)
    other_page = open_page(url)
    page.bring_to_front()
    expect_legend(page, {"B cell": 80, "CD4 T cell": 80, "CD8 T cell": 80, "Unassigned": 80})
    expect(page.locator(".messages")).to_contain_text("The markers fit the data only in part")
    page.get_by_role("tab", name="Review").click()
    page.get_by_role("button", name="Select to name").click()
    type_name(page, "Other")
    wait_for_revision(page, 1)

    page.get_by_role("button", name="Show only CD8 T cell").click()
    draw_lasso_around_map(page)
    expect(page.locator(".heading h3")).to_have_text("80 cells selected")
    type_name(page, "Killer")
    wait_for_revision(page, 2)
    page.get_by_role("button", name="Edit CD8 T cell").click()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Edit CD4 T cell").click()
    page.keyboard.type("T\n")
    page.get_by_role("button", name="Edit Killer").click()
    page.get_by_label("Type to merge into").select_option("T")
    page.get_by_role("button", name="Merge into").click()
    for tab in (page, other_page):
        expect_legend(tab, {"B cell": 80, "Other": 80, "T": 160})

    process.kill()
    expect(page.get_by_role("alert")).to_contain_text("The app does not answer")
    page = open_page(start_command("--markers", "human_immune")[1])
    expect_legend(page, {"B cell": 80, "Other": 80, "T": 160})
    page.keyboard.press("Control+z")
    expect_legend(page, {"B cell": 80, "Killer": 80, "Other": 80, "T": 80})
