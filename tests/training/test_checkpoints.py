import pytest
import torch
from safetensors.torch import load_file

from tests.training.runs_support import stopped
from yolofw.training.checkpoints import Checkpoint, read_checkpoint


@pytest.fixture(scope="module")
def header(quick, tmp_path_factory):
    return read_checkpoint(stopped(quick, tmp_path_factory.mktemp("run")).checkpoint).header


def test_the_library_reads_back_any_tensor_that_we_write(header, tmp_path):
    numbers = torch.arange(6)
    types = "bool uint8 int8 int16 int32 int64 bfloat16 float16 float32 float64"
    tensors = {name: numbers[:3].to(getattr(torch, name)) for name in types.split()}
    tensors |= {"scalar": numbers[4], "empty": numbers[:0], "turned é": numbers.view(2, 3).T}
    tensors |= {"strided": numbers[::2], "one of strided": numbers[::2][:1], "tied": numbers}
    kernel = torch.rand(2, 3, 4, 5)
    Checkpoint(tmp_path / "file", header, tensors | {"kernel": kernel}).write()
    expected = tensors | {"kernel": kernel.permute(0, 2, 3, 1)}
    torch.testing.assert_close(load_file(tmp_path / "file"), expected, rtol=0, atol=0)
