import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.data.building import IMAGE, NAMES, ROW, write, yolo

NAME = "<b>&=1+1"


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_in_a_browser_boxes_lie_on_their_objects_and_markup_stays_text(cli, tmp_path):
    files = yolo() | {"images/val/<b>.jpg": IMAGE}
    files["data.yaml"] = files["data.yaml"].replace("dog", f"'{NAME}'")
    page_file = tmp_path / "page.html"
    assert cli("data", "check", write(tmp_path / "<b>", files), "--html", page_file)[0] == 0
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(page_file.as_uri())
        assert page.locator("b").count() == 0
        assert page.locator("#classes td.text").all_inner_texts() == ["cat", NAME]
        assert page.locator(".box").first.inner_text() == NAME
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 7
        frame, box = (page.locator(part).first.bounding_box() for part in (".frame img", ".box"))
    scale = 200 / frame["width"]
    drawn = box["x"] - frame["x"], box["y"] - frame["y"], box["width"], box["height"]
    assert [value * scale for value in drawn] == pytest.approx([20, 20, 60, 60], abs=0.5)


@pytest.mark.parametrize(("row", "code"), [("", 0), (ROW.replace("0.3", "300"), 2)])
def test_a_dataset_with_nothing_to_show_still_gets_a_page(cli, tmp_path, row, code):
    folder = write(tmp_path / "set", {"a.jpg": IMAGE, "a.txt": row, "data.yaml": NAMES})
    assert cli("data", "check", folder, "--html", tmp_path / "page.html")[0] == code
    assert ("Nothing stops training" in (tmp_path / "page.html").read_text()) == (code == 0)
