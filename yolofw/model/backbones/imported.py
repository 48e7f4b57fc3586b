"""The first layers of a network that came from a Darknet cfg."""

from pydantic import NonNegativeInt

from yolofw.model.layer_graph import LayerGraph
from yolofw.model.layers import Layers, Shape
from yolofw.registry import backbones
from yolofw.structures import Task


@backbones.register("imported")
def imported(
    task: Task, *, layers: Layers = (), outputs: tuple[NonNegativeInt, ...] = ()
) -> LayerGraph:
    """A Darknet cfg's first layers, as `import-darknet` lists them."""
    return LayerGraph([Shape(3, task.image_size, task.image_size)], layers, outputs)
