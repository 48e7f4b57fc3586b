import pytest
from PIL import Image

from tests.metrics.cases import found, split_of
from yolofw.metrics.breakdown import break_down
from yolofw.metrics.scores import score
from yolofw.reports.curves import write_curves
from yolofw.reports.scores import print_breakdown, print_scores
from yolofw.runs import Run
from yolofw.structures import Objects


def test_printed_scores_name_their_protocol_and_keep_class_names_as_text(capsys):
    split = split_of(Objects.of([[0, 0, 10, 10], [50, 50, 60, 60]], [0, 0]))
    case = split, [found([[0, 0, 10, 10]])], ["[bold]cell", "absent"]
    print_scores(score(*case))
    print_breakdown(break_down(*case))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "class objects AP AP50 AP75 VOC07 VOC10" in lines
    assert "[bold]cell 2 0.505 0.505 0.505 0.545 0.500" in lines
    assert "0.000 0.000 0.000 0.000 0.000 0.495" in lines
    assert not any("absent" in line for line in lines)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("epochs", [0, 1, 5])
def test_curves_are_drawn_though_most_epochs_have_no_scores(epochs, tmp_path):
    run = Run(tmp_path)
    run.write_history(
        [
            {"epoch": epoch, "loss": 1 / epoch, "map": None if epoch % 2 else epoch / 10}
            for epoch in range(1, epochs + 1)
        ]
    )
    write_curves(run)
    picture = Image.open(tmp_path / "curves.png").convert("RGB")
    has_line = any(len(set(colour)) > 1 for _, colour in picture.getcolors(2**24))
    assert has_line == (epochs > 0)
