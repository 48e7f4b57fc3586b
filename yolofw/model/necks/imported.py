"""The layers of a Darknet cfg that lie between its backbone and its output layers."""

from collections.abc import Sequence

from yolofw.model.contracts import require
from yolofw.model.layer_graph import LayerGraph
from yolofw.model.layers import Layers, MapNumbers, Shape
from yolofw.registry import necks
from yolofw.structures import FeatureSpec


@necks.register("imported")
def imported(
    inputs: Sequence[FeatureSpec],
    *,
    shapes: tuple[Shape, ...] = (),
    layers: Layers = (),
    outputs: MapNumbers = (),
) -> LayerGraph:
    """A Darknet cfg's later layers, as `import-darknet` lists them.

    `shapes` are those of the backbone's maps at the cfg's own input size.
    """
    graph = LayerGraph(shapes, layers, outputs)
    wanted, given = ([each.channels for each in maps] for maps in (shapes, inputs))
    require(
        wanted == given,
        f"maps of {wanted} channels, but they have {given}",
        "Keep the backbone that was imported with it",
    )
    return graph
