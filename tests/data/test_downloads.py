"""Named datasets, from a server of our own on the loopback interface."""

import hashlib
import io
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.data.building import DOG, TWO_DOGS, coco, contents, jpeg, voc
from yolofw import UserError
from yolofw.data import downloads
from yolofw.data.opening import open_dataset
from yolofw.data.options import DataOptions

REAL = downloads.NAMED


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Puts archives in the place of a named dataset's own; gives the list of requests."""
    monkeypatch.setenv("YOLOFW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "NAMED", {})
    archives, requests = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            content = archives[self.path[1:]]
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def publish(name, files, checksum=None):
        archives.update(files)
        addresses = {
            f"http://127.0.0.1:{server.server_port}/{file}": checksum
            or f"md5:{hashlib.md5(content).hexdigest()}"
            for file, content in files.items()
        }
        downloads.NAMED[name] = replace(REAL[name], archives=addresses)
        return requests

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield publish
        server.shutdown()


def tar(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def listed(folder, **lists):
    files = {}
    for split, name in lists.items():
        files[f"{folder}/ImageSets/Main/{split}.txt"] = name.encode()
        files[f"{folder}/JPEGImages/{name}.jpg"] = jpeg()
        files[f"{folder}/Annotations/{name}.xml"] = voc().encode()
    return files


def named(name):
    return contents(open_dataset(DataOptions(name=name), for_training=True))


def test_voc_trains_on_both_years_trainval_and_is_downloaded_once(serve):
    archives = {
        "07.tar": tar(listed("VOCdevkit/VOC2007", train="a", val="b")),
        "07test.tar": tar(listed("VOCdevkit/VOC2007", test="c")),
        "12.tar": tar(listed("VOCdevkit/VOC2012", train="d", val="e")),
    }
    requests = serve("voc", archives)
    expected = {"train": {f"{name}.jpg": [DOG] for name in "abde"}, "val": {"c.jpg": [DOG]}}
    assert named("voc") == named("voc") == expected
    assert len(requests) == 3


def test_coco_and_bccd_are_found_inside_their_archives(serve):
    labels = {
        f"annotations/instances_{split}2017.json": str(coco(file)).replace("'", '"')
        for split, file in (("train", "a.jpg"), ("val", "b.jpg"))
    }
    images = {"train2017/a.jpg": jpeg(), "val2017/b.jpg": jpeg()}
    serve("coco", {"labels.zip": zipped(labels), "images.zip": zipped(images)})
    repository = listed("BCCD_Dataset-master/BCCD", train="a", val="b")
    serve("bccd", {"master.zip": zipped(repository | {"BCCD_Dataset-master/example.jpg": "x"})})
    assert named("coco") == named("bccd") == TWO_DOGS


@pytest.mark.parametrize(
    ("content", "checksum", "cause"),
    [
        (tar({"a": b"x"}), "md5:" + "0" * 32, "checksum"),
        (b"", None, "Cannot download"),
        (b"no archive", None, "damaged"),
        (tar({"../escaped": b"x"}), None, "unsafe"),
    ],
    ids=["checksum", "missing", "damaged", "escaping"],
)
def test_a_bad_download_is_refused_and_a_later_one_works(serve, tmp_path, content, checksum, cause):
    serve("voc", {"voc.tar": content}, checksum)
    with pytest.raises(UserError, match=cause):
        named("voc")
    assert not list(tmp_path.rglob("escaped"))
    serve("voc", {"voc.tar": tar(listed("VOC2007", train="a", val="c", test="b"))})
    assert named("voc")["val"] == {"b.jpg": [DOG]}


def test_an_archive_that_would_not_fit_is_not_unpacked(serve, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_UNPACKED_BYTES", 10)
    serve("coco", {"big.zip": zipped({"a": "x" * 11})})
    with pytest.raises(UserError, match="there is room for"):
        named("coco")


def test_an_unknown_name_is_refused(serve):
    serve("voc", {})
    with pytest.raises(UserError, match="Did you mean 'voc'"):
        named("vocc")
