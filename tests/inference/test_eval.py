import json

import numpy as np
import pytest

from yolofw import UserError
from yolofw.inference.classes import ABSENT, match_classes
from yolofw.structures import Objects, Split


def using(*labels):
    return Split.of(["a.jpg"], [9, 9], [Objects.of([[0, 0, 5, 5]] * len(labels), labels)])


def test_eval_repeats_the_runs_score_on_the_runs_own_split(cli, trained):
    run, data = trained
    for weights in (run.path, run.weights):
        code, out, err = cli("eval", weights, data, "--json")
        scores = json.loads(out)
        assert set(scores.pop("breakdown")) == {"shares", "tide"}
        assert (code, scores) == (0, run.metrics)
        assert "split_seed=5" in err
    assert (
        json.loads(cli("eval", run.path, data, "--json", "--split-seed", 0)[1])["map"]
        != scores["map"]
    )


def test_eval_prints_scores_and_errors(cli, trained):
    run, data = trained
    _, out, _ = cli("eval", run.path, data)
    assert f"{run.metrics['map50']:.3f}" in out
    assert "localisation" in out


def test_a_class_scores_the_same_alone_and_in_another_order(cli, trained):
    run, data = trained
    last, first = (list(run.metrics["per_class"])[index] for index in (-1, 0))
    whole, some = (
        json.loads(cli("eval", run.path, data, "--split", "train", "--json", *flags)[1])[
            "per_class"
        ]
        for flags in ([], ["--classes", f"{last},{first}"])
    )
    assert some == {last: whole[last], first: whole[first]}


def test_a_missing_split_and_foreign_classes_are_refused(cli, trained, weights):
    run, data = trained
    code, _, err = cli("eval", run.path, data, "--split", "test")
    assert (code, "no test split" in err) == (2, True)
    code, _, err = cli("eval", weights, data)
    assert (code, "classes that the model lacks" in err) == (2, True)
    assert cli("eval", weights, data, "--by-order")[0] == 0


def test_classes_match_by_name_whatever_their_order(caplog):
    labels = match_classes(
        ["dog", "motorbike", "Red_cell", "cat"],
        ["red cell", "motorcycle", "dog", "unused"],
        using(0, 1, 2),
    )
    assert labels.tolist() == [2, 1, 0, ABSENT]
    assert "motorbike = motorcycle" in caplog.text
    assert match_classes(["cat", "Cat"], ["Cat", "cat"], using(0, 1)).tolist() == [1, 0]


def test_a_different_class_is_not_matched_for_standing_in_the_same_place():
    with pytest.raises(UserError, match="lacks: fish"):
        match_classes(["cat", "dog", "bird"], ["cat", "dog", "fish"], using(2))
    with pytest.raises(UserError, match="cannot be paired"):
        match_classes(["cat"], ["cat", "dog"], using(0), by_order=True)


def test_unnamed_classes_match_by_order_and_say_so(caplog):
    assert np.array_equal(match_classes(["0", "1"], ["cat", "dog"], using(1)), [0, 1])
    assert "0 = cat" in caplog.text


def test_darknet_weights_score_the_same_in_each_runtime(cli, shared, tmp_path):
    files = shared / "darknet/yolo-fastest/yolo-fastest-1.1"
    models = weights, onnx, openvino = [tmp_path / f"m.{s}" for s in ("safetensors", "onnx", "xml")]
    names = shared / "darknet/coco.names"
    cli("import-darknet", f"{files}.cfg", f"{files}.weights", "--names", names, "--out", weights)
    cli("export", weights, "--format", "onnx", "--out", onnx)
    cli("export", weights, "--format", "openvino", "--out", openvino)
    scores = []
    for model in models:
        flags = "--score", 0.005, "--iou", 0.45, "--json"
        _, out, err = cli("eval", model, shared / "data/coco_val128", *flags)
        assert "motorbike = motorcycle" in err
        scores.append(json.loads(out)["map"])
    assert scores[0] == pytest.approx(0.1671, abs=0.002)  # by OpenCV's reader and pycocotools
    assert scores[1:] == pytest.approx([scores[0]] * 2, abs=0.001)
