"""By default nothing opens a connection beyond loopback. strace sees native libraries too."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest

PROGRAM = """
import json, sys
from yolofw.cli import main
for command in json.loads(sys.argv[1]):
    assert main(command) == 0, command
import socket
with socket.socket() as probe:
    probe.bind(("127.0.0.1", 0))  # which the trace must show
"""


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_default_commands_stay_on_this_machine(quick, shapes, tmp_path):
    pytest.importorskip("onnxscript")
    commands = [
        ["train", *quick, "run_dir=runs/a"],
        ["train", *quick, "run_dir=runs/b", "augment.transforms=[{name:Blur}]", "workers=1"],
        ["eval", "runs/a", str(shapes)],
        ["export", "runs/a", "--format", "onnx", "--out", "a.onnx"],
        ["predict", "runs/a", str(shapes / "images/val"), "--out", "drawn"],
        ["predict", "a.onnx", str(shapes / "images/val")],
        ["compare", "runs", "--html", "report.html"],
    ]
    # Without CI, which silences some libraries, and without the switches that yolofw must set.
    kept = ("PATH", "HOME", "OMP_NUM_THREADS", "YOLOFW_CACHE")
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "--seccomp-bpf", "-e", calls, "-o", "trace"]
    subprocess.run(
        [*strace, sys.executable, "-c", PROGRAM, json.dumps(commands)],
        env={name: os.environ[name] for name in kept if name in os.environ},
        cwd=tmp_path,
        check=True,
    )
    trace = (tmp_path / "trace").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace))
    assert addresses - {"::1"} == {"127.0.0.1"}
