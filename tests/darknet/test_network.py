import pytest

from tests.darknet.networks import DETECTION, NET, OUTPUT, STEM, TWO_LAYERS, YOLO
from tests.darknet.support import cfg_text
from yolofw.darknet.network import read_network
from yolofw.errors import UserError


def read(folder, content):
    path = folder / "net.cfg"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_network(path)


def test_a_cfg_as_people_save_it_reads_as_a_clean_one(tmp_path):
    lines = TWO_LAYERS.replace("=", " = ").replace("8,12", "8,  12,").replace("[net]", "[network]")
    lines = lines.replace("size = 3", "\tsize = 3 # was 5\nsize = 5\n; size = 7\n\ndilation=1")
    saved = (
        b"\xef\xbb\xbf# " + "注释".encode("gbk") + b"\r\n" + lines.encode().replace(b"\n", b"\r\n")
    )
    clean, messy = read(tmp_path, TWO_LAYERS), read(tmp_path, saved)
    assert messy.layers == clean.layers
    assert messy.outputs[0].anchors == ((8, 12),)


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ("[sam] from=-1", r"line 12, \[sam\]: this layer is not implemented"),
        ("[Gaussian_yolo]", "Gaussian_yolo"),
        ("[square] side=2", "not implemented"),
        ("[convolutional] activation=hardtan", "hardtan"),
        ("[convolutional] dilation=2", "dilation=2 is not implemented"),
        ("[convolutional] antialiasing=1", "antialiasing"),
        ("[convolutional] binary=1", "binary"),
        ("[convolutional] xnor=1", "xnor"),
        ("[convolutional] share_index=0", "share_index"),
        ("[convolutional] dontload=1", "dontload"),
        ("[convolutional] dontloadscales=1", "dontloadscales"),
        ("[convolutional] filtres=8", "filtres"),
        ("[convolutional] filters=many", "'filters' must hold numbers"),
        ("[convolutional] filters=1.5", "whole numbers"),
        ("[convolutional] filters=4,8", "one number"),
        ("[convolutional] stride=0", "stride"),
        ("[convolutional] filters=8 groups=3", "groups=3"),
        ("[convolutional] size=17", "larger than its input"),
        ("[maxpool] size=2 padding=3", "padding=3"),
        ("[upsample] stride=-2", "stride"),
        ("[upsample] stride=64 [upsample] stride=64", "too large"),
        ("[reorg] stride=2 reverse=1", "reverse"),
        ("[reorg] stride=4", "stride=4"),
        ("[route]", "no 'layers'"),
        ("[route] layers=-2", "no earlier layer"),
        ("[route] layers=1", "no earlier layer"),
        ("[route] layers=0 groups=2 group_id=2", "group_id"),
        ("[maxpool] stride=2 [route] layers=0,1", "different sizes"),
        ("[shortcut] from=0 weights_type=per_feature", "weights_type"),
        ("[convolutional] filters=4 [shortcut] from=0", "different shapes"),
        ("[crop] crop_width=8 crop_height=8", "crop_width=8"),
        ("[local] size=5 pad=1", "size=3 only"),
        (f"{OUTPUT} {YOLO} new_coords=1", "new_coords"),
        (f"{OUTPUT} {YOLO} mask=1", "'mask' must count from 0 to 0"),
        (f"{OUTPUT} {YOLO} [convolutional]", "output of a detection layer"),
        (f"{OUTPUT} [yolo] classes=3 anchors=8,12", "need filters=8"),
        (f"{OUTPUT} [yolo] classes=2 num=2 anchors=8,12", "4 positive numbers"),
        (f"{OUTPUT} [region] classes=2 anchors=1,1 tree=9k.tree", "tree"),
        (f"[connected] output=40 {DETECTION}", "needs 48 inputs"),
        ("[connected] output=48 [detection] coords=4 side=2 num=2 classes=2", "sqrt=0"),
        ("[detection] coords=4 sqrt=1 side=65", "'side' must be between"),
        ("", "no detector"),
        ("[dropout] " * 2000, "the limit is 2000"),
    ],
    ids=lambda value: value[:40],
)
def test_what_is_not_implemented_or_cannot_work_is_refused_by_name(sections, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path, cfg_text(f"{NET} {STEM} {sections}"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "does not start with"),
        (TWO_LAYERS.encode("utf-16"), "UTF-8"),
        (TWO_LAYERS.replace("channels=3", "channels=1"), "channels=1"),
        (TWO_LAYERS.replace("width=32", "width=100000"), "width"),
        (TWO_LAYERS + "#" * 2**20, "too large"),
    ],
    ids=["empty", "utf-16", "grey", "huge image", "huge file"],
)
def test_other_files_are_refused(content, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("name", "fit"),
    [
        ("yolov1", "stretch"),
        ("yolov2", "letterbox"),
        ("yolov3", "letterbox"),
        ("yolov4", "stretch"),
        ("yolov4-tiny", "stretch"),
    ],
)
def test_images_are_fitted_as_by_the_darknet_that_a_cfg_is_for(name, fit, shared):
    assert read_network(shared / f"darknet/cfg/{name}.cfg").preprocessing.fit == fit


@pytest.mark.parametrize(("value", "fit"), [(0, "stretch"), (1, "letterbox")])
def test_letter_box_decides_where_it_is_given(value, fit, tmp_path):
    text = cfg_text(f"{NET} letter_box={value} {OUTPUT} {YOLO} scale_x_y=1.1")
    assert read(tmp_path, text).preprocessing.fit == fit
