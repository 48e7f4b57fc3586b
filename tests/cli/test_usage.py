"""Commands as people mistype them."""

import pytest


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["train", "--batch-size", "4"], "write batch_size=VALUE"),
        (["data", "check", "my", "fish"], "Put quotes around"),
    ],
)
def test_a_stray_word_is_answered_with_its_fix(cli, capsys, words, advice):
    with pytest.raises(SystemExit, match="2"):
        cli(*words)
    assert advice in capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["check", "my_dataset"], "'data check'"),
        (["predict", "clip.mp4", "model.onnx"], "The model comes first"),
        (["export", "model.onnx", "--out", "folder"], "Choose a --format"),
    ],
)
def test_a_mistaken_command_is_answered_with_its_fix(cli, tmp_path, monkeypatch, words, advice):
    monkeypatch.chdir(tmp_path)
    for name in ("clip.mp4", "model.onnx"):
        (tmp_path / name).touch()
    code, _, error = cli(*words)
    assert (code, advice in error) == (2, True)
