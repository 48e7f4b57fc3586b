"""`check_part` passes the built-in parts and the examples, and catches each broken rule."""

import ast
import doctest
import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image
from torch import nn

from tests.plugin_support import plugin_folder  # noqa: F401
from yolofw import UserError, assigners, converters, losses, necks
from yolofw.data.converting import write_dataset
from yolofw.data.opening import read_dataset
from yolofw.data.options import DataOptions
from yolofw.plugins import add_plugin_path
from yolofw.testing import ContractError, check_part

pytestmark = pytest.mark.usefixtures("plugin_folder")

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "plugins.md").read_text("utf-8")
EXAMPLES = re.findall(r"(?s)```python\n(.*?)```", PAGE)


@pytest.fixture
def sample(request, tmp_path):
    """With the page's examples loaded, a small dataset in its converter's format."""
    for number, example in enumerate(EXAMPLES):
        (request.getfixturevalue("plugin_folder") / f"example{number}.py").write_text(
            example, "utf-8"
        )
    (folder := tmp_path / "sample").mkdir()
    for name in ("red", "blue"):
        Image.new("RGB", (64, 48), name).save(folder / f"{name}.png")
    (folder / "all.boxes").write_text("red.png 1 2 30 40 dog\nblue.png 5 5 20 20 cat\n")
    return folder


def test_the_pages_examples_cover_the_six_kinds_and_keep_their_contracts(sample):
    parts = dict(re.findall(r'@yolofw\.(loss(?=es)|\w+(?=s))e?s\.register\("(\w+)"\)', PAGE))
    assert list(parts) == ["backbone", "neck", "head", "assigner", "loss", "converter"]
    for kind, name in parts.items():
        check_part(kind, name, dataset=sample)


def test_the_pages_calls_run(sample, monkeypatch):
    monkeypatch.chdir(sample.parent)
    (session,) = re.findall(r"(?s)```pycon\n(.*?)```", PAGE)
    test = doctest.DocTestParser().get_doctest(session, {}, "plugins.md", None, 0)
    assert tuple(doctest.DocTestRunner().run(test)) == (0, 4)


@pytest.mark.parametrize(("kind", "name"), [("backbone", "mobilenet"), ("neck", "weighted_fpn")])
def test_the_plugins_folder_keeps_its_contracts(kind, name):
    add_plugin_path(ROOT / "plugins")
    check_part(kind, name, {"width": 0.25})


def test_examples_use_the_public_api_alone():
    public = set(re.findall(r"(?m)^\| `(yolofw[\w.]*)` \|", PAGE))
    sources = [*EXAMPLES, *(file.read_text("utf-8") for file in (ROOT / "plugins").glob("*.py"))]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert set() < {module for module in modules if module.startswith("yolofw")} <= public


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        *(("head", name) for name in ("grid", "anchor", "decoupled")),
        *(("assigner", name) for name in ("best_anchor", "ratio", "simota", "task_aligned")),
        *(("loss", f"yolo{version}") for version in ("v2", "v3", "v4", "v5", "x", "v8")),
    ],
)
def test_built_in_parts_pass(kind, name):
    check_part(kind, name)


def test_v1s_parts_pass():
    check_part("assigner", "cell")
    check_part("loss", "yolov1")


def test_a_converter_that_writes_must_read_it_back(sample, tmp_path, monkeypatch):
    write_dataset(read_dataset(DataOptions(path=str(sample))), tmp_path / "coco", "coco")
    check_part("converter", "coco", dataset=tmp_path / "coco")

    coco = converters["coco"].factory
    write = coco.write
    monkeypatch.setattr(
        coco, "write", lambda s, d, f: write(s, replace(d, class_names=("a", "b")), f)
    )
    with pytest.raises(ContractError, match="read back"):
        check_part("converter", "coco", dataset=tmp_path / "coco")


def test_a_converter_must_know_its_own_format_and_no_other(sample, monkeypatch):
    with pytest.raises(ContractError, match="must recognise"):
        check_part("converter", "coco", dataset=sample)
    monkeypatch.setattr(converters["box_list"].factory, "recognises", lambda *_: True)
    with pytest.raises(ContractError, match="empty folder"):
        check_part("converter", "box_list", dataset=sample)


@pytest.mark.parametrize(
    ("forward", "rule"),
    [
        (lambda self, x: x, r"neck\.scale does not"),
        (lambda self, x: self.scale * x / 0, "must be finite"),
        (lambda self, x: self.scale * x + x.mean(dim=0), "that image alone"),
        (lambda self, x: self.scale * x + self.unsaved, "state_dict"),
        (lambda self, x: self.scale * x[:, :, :, :1], "keep its stride"),
    ],
)
def test_a_broken_neck_is_caught(forward, rule):
    @necks.register("broken")
    class Broken(nn.Module):
        def __init__(self, inputs):
            super().__init__()
            self.scale, self.unsaved = nn.Parameter(torch.ones(())), torch.rand(())

        def forward(self, maps):
            return [forward(self, maps[-1])]

    with pytest.raises(ContractError, match=rule):
        check_part("neck", "broken")


@pytest.mark.parametrize(
    ("spoil", "rule"),
    [
        (lambda m: {"slot": m.slot[..., 0]}, "must all be"),
        (lambda m: {"valid": m.valid.float()}, "bool"),
        (lambda m: {"slot": m.slot.where(m.valid, -1)}, "must exist"),
        (lambda m: {"weight": m.weight + 1}, "in 0..1"),
        (lambda m: {"valid": m.valid | True}, "Padding must get no slot"),
        (lambda m: {"valid": m.valid & False}, "Some object"),
        (lambda m: {"valid": m.valid & (torch.rand_like(m.weight) < 0.7)}, "same result"),
        (lambda m: {} if m.valid.any() else {}, "depend on a tensor's values"),  # noqa: RUF034
    ],
)
def test_a_broken_assigner_is_caught(spoil, rule):
    @assigners.register("broken")
    def broken(head):
        sound = assigners["best_anchor"].build(head)
        return lambda *arguments: replace(matches := sound(*arguments), **spoil(matches))

    with pytest.raises(ContractError, match=rule):
        check_part("assigner", "broken")


@pytest.mark.parametrize(
    ("spoil", "rule"),
    [
        (lambda terms, targets: {"object": terms["object"]}, "Every output"),
        (
            lambda terms, targets: terms | {"box": terms["box"] / targets.valid.sum()},
            "'box' must be a finite",
        ),
        (
            lambda terms, targets: terms | {"box": terms["box"] / targets.valid.numel()},
            "Padding must change",
        ),
    ],
)
def test_a_broken_loss_is_caught(spoil, rule):
    @losses.register("broken")
    def broken(head):
        sound = losses["yolov3"].build(head)
        return lambda predictions, targets, *rest: spoil(
            sound(predictions, targets, *rest), targets
        )

    with pytest.raises(ContractError, match=rule):
        check_part("loss", "broken")


def test_a_part_that_fits_no_head_does_not_pass():
    with pytest.raises(ContractError, match="fits no head"):
        check_part("loss", "yolov8", beside={"head": {"name": "grid"}})


def test_a_wrong_call_names_the_fix():
    with pytest.raises(UserError, match="Did you mean 'backbone'"):
        check_part("backbones", "darknet53")
    with pytest.raises(UserError, match="dataset=PATH"):
        check_part("converter", "coco")
