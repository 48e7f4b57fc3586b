"""The first layers of a network that came from a Darknet cfg."""

from yolofw.model.layer_graph import LayerGraph
from yolofw.model.layers import Layers, MapNumbers, Shape
from yolofw.registry import backbones
from yolofw.structures import Task


@backbones.register("imported")
def imported(task: Task, *, layers: Layers = (), outputs: MapNumbers = ()) -> LayerGraph:
    """A Darknet cfg's first layers, as `import-darknet` lists them."""
    return LayerGraph([Shape(3, task.image_size, task.image_size)], layers, outputs)
