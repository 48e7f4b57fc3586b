"""One run's learning curves, as a picture in its folder."""

from yolofw.files import atomic_file
from yolofw.metrics.scores import MAIN_SCORES
from yolofw.runs import Run


def write_curves(run: Run) -> None:
    """Draw `curves.png` from `metrics.csv`: the loss and its terms, and the validation scores."""
    from matplotlib.figure import Figure

    history = run.history
    columns = dict.fromkeys(key for row in history for key in row)
    panels = {
        "Loss": {key: key.removeprefix("loss_") for key in columns if key.startswith("loss")},
        "Validation": {key: name for key, name in MAIN_SCORES.items() if key in columns},
    }
    figure = Figure(figsize=(10, 4))
    for axes, (title, lines) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for key, name in lines.items():
            rows = [row for row in history if key in row]
            axes.plot([row["epoch"] for row in rows], [row[key] for row in rows], ".-", label=name)
        axes.set(title=title, xlabel="epoch")
        axes.locator_params("x", integer=True)
        if lines:
            axes.legend()
    with atomic_file(run.path / "curves.png") as file:
        figure.savefig(file, format="png")
