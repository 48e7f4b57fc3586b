import json
import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import yolofw
from tests.inference.support import picture, write_video


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def predict(cli, exports):
    return lambda *arguments: cli("predict", exports["onnx"], *arguments, "--max-detections", 5)


def save(*names):
    for seed, name in enumerate(names):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture(120, 70, seed)).save(name)


def listing(folder):
    return sorted(p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file())


def sources(out):
    return [each["source"] for each in json.loads(out)]


def test_every_output_holds_the_same_detections(predict, weights):
    save("in/000139.png")
    code, out, _ = predict("in", "--out", "out", "--save", "drawn,json,coco,yolo", "--json")
    expected = yolofw.load(weights)("in/000139.png", max_detections=5)
    (record,) = json.loads(out)
    assert (code, record["source"], len(expected) > 0) == (0, "in/000139.png", True)
    assert json.loads(Path("out/predictions.json").read_bytes()) == [record]
    assert [each["name"] for each in record["detections"]] == expected.names
    np.testing.assert_allclose([d["box"] for d in record["detections"]], expected.boxes, atol=0.02)

    coco = json.loads(Path("out/coco_results.json").read_bytes())
    rows = np.loadtxt("out/labels/000139.txt", ndmin=2)
    for (x1, y1, x2, y2), label, result, row in zip(
        expected.boxes, expected.labels, coco, rows, strict=True
    ):
        assert (result["image_id"], result["category_id"]) == (139, label + 1)
        assert result["bbox"] == pytest.approx([x1, y1, x2 - x1, y2 - y1], abs=0.02)
        relative = [(x1 + x2) / 240, (y1 + y2) / 140, (x2 - x1) / 120, (y2 - y1) / 70]
        assert row == pytest.approx([label, *relative], abs=1e-3)
    assert (np.asarray(Image.open("out/000139.png")) != picture(120, 70)).any()


def test_without_out_nothing_is_written(predict):
    save("a.jpg")
    assert predict("a.jpg", "--score", 1)[:2] == (0, "a.jpg: nothing\n")
    assert listing(".") == ["a.jpg"]


def test_folders_and_globs_find_each_picture_once(predict):
    save("照片 [1]/a.JPG", "照片 [1]/deep/b.png", "照片 [1]/.hidden.jpg", "照片 [1]/__MACOSX/c.jpg")
    Path("照片 [1]/notes.txt").touch()
    Path("照片 [1]/loop").symlink_to(".")
    both = ["照片 [1]/a.JPG", "照片 [1]/deep/b.png"]
    assert sources(predict("照片 [1]", "照片 [1]/a.JPG", "--json")[1]) == both
    assert sources(predict("照片 [1]/d*/*.png", "--json")[1]) == both[1:]


def test_inputs_with_one_name_do_not_collide(predict):
    save("x/a.jpg", "y/a.jpg", "y/A.png", "z/a_2.bmp")
    assert predict("x", "y", "z", "--out", "out", "--save", "drawn,yolo")[0] == 0
    assert len({name.lower() for name in listing("out/labels")}) == 4
    assert len(list(Path("out").glob("*.??g"))) == 4


@pytest.mark.parametrize("out", ["data", "data/images", "link"])
def test_inputs_are_never_overwritten(predict, out):
    save("data/images/a.jpg")
    Path("link").symlink_to("data/images")
    before = Path("data/images/a.jpg").read_bytes()
    for source in ("data", "data/images/a.jpg"):
        code, _, err = predict(source, "--out", out)
        assert (code, "output folder" in err) == (2, True)
    assert (listing("data"), Path("data/images/a.jpg").read_bytes()) == (["images/a.jpg"], before)


def test_results_inside_the_source_folder_are_not_inputs_next_time(predict):
    save("a.jpg")
    for _ in range(2):
        assert sources(predict(".", "--out", "out", "--json")[1]) == ["a.jpg"]


def test_bad_files_are_reported_and_the_rest_are_done(predict):
    save("in/a.jpg", "in/z.jpg")
    Path("in/cut.jpg").write_bytes(Path("in/a.jpg").read_bytes()[:900])
    Path("in/empty.mp4").touch()
    Path("in/gone.png").symlink_to("nowhere")
    code, out, err = predict("in", "--json", "--out", "out")
    assert (code, sources(out)) == (1, ["in/a.jpg", "in/z.jpg"])
    assert all(name in err for name in ("cut.jpg", "empty.mp4", "gone.png", "3 of 5"))
    assert listing("out") == ["a.jpg", "predictions.json", "z.jpg"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows such a name")
def test_names_that_are_not_unicode_work(predict):
    save(os.fsdecode(b"in/caf\xe9.jpg"))
    write_video("clip.avi", 2)
    Path("clip.avi").rename(os.fsdecode(b"in/film\xe9.avi"))
    code, out, _ = predict("in", "--json", "--out", "out")
    assert (code, len(sources(out)), len(listing("out"))) == (0, 3, 3)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.jpg"], "no file or folder"),
        (["*.png"], "Found no images"),
        (["a.jpg", "--save", "yolo"], "--out"),
        (["a.jpg", "--score", "nan"], "between 0 and 1"),
        (["a.jpg", "--out", "a.jpg"], "a.jpg"),
    ],
)
def test_mistakes_exit_with_2(predict, arguments, message):
    save("a.jpg")
    code, _, err = predict(*arguments)
    assert (code, message in err) == (2, True)


def test_videos_keep_their_frames_rate_and_size(predict):
    write_video("视频 1.avi", 11), write_video("b.avi", 3, (80, 32))
    code, out, _ = predict("视频 1.avi", "b.avi", "--out", "out", "--save", "drawn,yolo", "--json")
    assert (code, [each["frame"] for each in json.loads(out)]) == (0, [*range(11), *range(3)])
    keys = cv2.CAP_PROP_FRAME_COUNT, cv2.CAP_PROP_FPS, cv2.CAP_PROP_FRAME_WIDTH
    for name, expected in ("视频 1", [11, 12, 64]), ("b", [3, 12, 80]):
        assert [cv2.VideoCapture(f"out/{name}.mp4").get(key) for key in keys] == expected
    assert len(listing("out/labels")) == 14


def test_a_video_that_breaks_off_is_reported(predict):
    whole = write_video(Path("a.avi"), 40).read_bytes()
    Path("a.avi").write_bytes(whole[: len(whole) // 2])
    code, out, err = predict("a.avi", "--json")
    assert (code, "breaks off" in err) == (1, True)
    assert 0 < len(json.loads(out)) < 40


def test_a_camera_streams_until_told_to_stop(predict, monkeypatch):
    write_video("view.avi", 9)
    real = cv2.VideoCapture
    monkeypatch.setattr(
        cv2, "VideoCapture", lambda index: real({0: "view.avi", 1: "no.avi"}[index])
    )
    code, out, _ = predict(0, "--max-frames", 4, "--json", "--out", "out")
    assert (code, sources(out), listing("out")) == (
        0,
        ["0"] * 4,
        ["camera0.mp4", "predictions.json"],
    )
    code, _, err = predict(1)
    assert (code, "Cannot open camera 1" in err) == (2, True)


def test_ctrl_c_keeps_what_is_done(predict, monkeypatch):
    write_video("a.avi", 20)
    real, calls = yolofw.Detections.draw, []

    def draw(found):
        calls.append(None)
        if len(calls) > 5:
            raise KeyboardInterrupt
        return real(found)

    monkeypatch.setattr(yolofw.Detections, "draw", draw)
    assert predict("a.avi", "--out", "out")[0] == 130
    assert len(json.loads(Path("out/predictions.json").read_bytes())) == 5
    assert cv2.VideoCapture("out/a.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 5


def test_ten_times_the_frames_take_no_more_memory(predict):
    peaks = []
    for frames in (30, 30, 300):  # the first fills the caches
        write_video("a.avi", frames)
        tracemalloc.start()
        assert predict("a.avi", "--out", "out", "--save", "drawn,json,coco")[0] == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.2 * peaks[1]


@pytest.mark.parametrize("runtime", ["onnx", "openvino"])
def test_an_export_is_used_without_torch_and_with_telemetry_off(exports, shapes, runtime):
    script = """if True:
        import os, sys, yolofw.cli
        model, data = sys.argv[1:]
        assert yolofw.cli.main(["predict", model, data, "--out", "out"]) == 0
        assert yolofw.cli.main(["eval", model, data, "--by-order"]) == 0
        assert not {"torch", "onnx", "nncf"} & sys.modules.keys()
        assert os.environ["ORT_DISABLE_TELEMETRY"] == os.environ["OPENVINO_TELEMETRY_OPTOUT"] == "1"
    """
    environment = {key: value for key, value in os.environ.items() if "TELEMETRY" not in key}
    command = [sys.executable, "-c", script, exports[runtime], shapes]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("runtime", "module"), [("onnx", "onnxruntime"), ("openvino", "openvino")])
def test_a_missing_runtime_gets_the_install_line(cli, exports, monkeypatch, runtime, module):
    save("a.jpg")
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "yolofw.inference.openvino_runtime")
    code, _, err = cli("predict", exports[runtime], "a.jpg")
    assert (code, "pip install" in err, f"[{runtime}]" in err) == (2, True, True)
