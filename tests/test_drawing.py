import numpy as np
import pytest

from yolofw import Detections, UserError, drawing

BOX = np.float32([[40, 60, 150, 110]])


def drawn(name, label=0):
    blank = np.zeros((120, 600, 3), np.uint8)
    return np.asarray(drawing.draw_boxes(blank, BOX, np.array([label]), [name] * (label + 1)))


def test_a_box_is_drawn_on_its_edges_and_on_a_copy():
    image = np.zeros((120, 200, 3), np.uint8)
    found = Detections(BOX, np.float32([0.5]), np.array([1]), ("a", "b"), image)
    picture = np.asarray(found.draw())
    assert tuple(picture[90, 40]) == tuple(picture[110, 100]) == drawing.class_colour(1)
    assert not picture[70:105, 45:145].any()
    assert not image.any()
    assert found._repr_png_().startswith(b"\x89PNG")


def test_chinese_names_are_letters_and_not_all_the_same_empty_box():
    if not drawing._legible("猫", "")[0]:
        pytest.skip("needs a Chinese font, such as fonts-noto-cjk")
    assert (drawn("猫") != drawn("狗")).any()


def test_a_name_that_no_font_can_show_becomes_its_number(caplog):
    assert (drawn("\U0010fffd", label=7) == drawn("7", label=7)).all()
    assert "YOLOFW_FONT" in caplog.text


def test_a_chosen_font_must_exist(monkeypatch, tmp_path):
    monkeypatch.setenv("YOLOFW_FONT", str(tmp_path / "no-such-font.ttf"))
    with pytest.raises(UserError, match="YOLOFW_FONT"):
        drawn("cat")


def test_detections_select_and_iterate_as_rows():
    found = Detections(np.tile(BOX, (2, 1)), np.float32([0.75, 0.25]), np.array([1, 0]), ("a", "b"))
    assert found[found.scores < 0.5].names == ["a"]
    assert [each.names for each in found] == [["b"], ["a"]]
    assert found[0].to_json() == [
        {"box": [40, 60, 150, 110], "score": 0.75, "label": 1, "name": "b"}
    ]
