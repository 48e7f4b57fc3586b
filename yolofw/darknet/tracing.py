"""A detector's steps in the order of a Darknet file, found by tracing it."""

from torch import Tensor, fx, nn

from yolofw.errors import UserError
from yolofw.model.blocks import Conv, MaxPool, Normalise, Pools, Reorg
from yolofw.model.detector import Detector
from yolofw.model.heads.anchor import AnchorHead
from yolofw.model.heads.grid import GridHead
from yolofw.model.layer_graph import LayerGraph
from yolofw.model.layers import Layer


def trace(detector: Detector) -> tuple[list[fx.Node], list[fx.Node]]:
    """Every step, and those that give the head's maps.

    Each level's output layers directly follow the step that feeds them. A head that Darknet has
    no layers for is left out, and gives no maps.
    """
    graph = _trace(detector, detector.neck)
    (feeds,) = graph.output_node().args
    assert isinstance(feeds, list)
    outputs = []
    for node, names in zip(feeds, _head_modules(detector.head, len(feeds)), strict=False):
        for name in names:
            with graph.inserting_after(node):
                node = graph.create_node("call_module", name, (node,))
        outputs.append(node)
    return [node for node in graph.nodes if node.op != "output"], outputs


def trace_backbone(detector: Detector) -> list[fx.Node]:
    return list(_trace(detector, nn.Identity()).nodes)


def imported_layers(detector: Detector) -> dict[nn.Module, Layer]:
    """The modules that came from a cfg, each with its layer."""
    graphs = (part for part in detector.modules() if isinstance(part, LayerGraph))
    return {m: layer for graph in graphs for m, layer in zip(graph.layers, graph.plan, strict=True)}


def _head_modules(head: nn.Module, inputs: int) -> list[list[str]]:
    """For each of the head's inputs, the modules that it passes."""
    if isinstance(head, AnchorHead):
        return [[f"head.outputs.{level}"] for level in range(inputs)]
    if isinstance(head, GridHead) and inputs == 1 and not isinstance(head.predictor, nn.Conv2d):
        chain = head.get_submodule("predictor.layers")
        return [[f"head.predictor.layers.{name}" for name, _ in chain.named_children()]]
    return []


def _trace(detector: Detector, neck: nn.Module) -> fx.Graph:
    try:
        return _Tracer(detector).trace(_Body(detector.backbone, neck))
    except Exception as error:  # a part's own code runs here, on stand-ins for tensors
        raise UserError(
            f"The backbone or neck is not a fixed list of layers, as Darknet's are: {error!s:.100}"
        ) from error


class _Body(nn.Module):
    def __init__(self, backbone: nn.Module, neck: nn.Module) -> None:
        super().__init__()
        self.backbone, self.neck = backbone, neck

    def forward(self, images: Tensor) -> list[Tensor]:
        return list(self.neck(list(self.backbone(images))))


class _Tracer(fx.Tracer):
    """Stops at the modules that are one of Darknet's layers."""

    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.imported = imported_layers(detector)

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        if m in self.imported or isinstance(m, Conv | MaxPool | Normalise | Pools | Reorg):
            return True
        return not isinstance(m, nn.Identity) and super().is_leaf_module(m, module_qualified_name)
