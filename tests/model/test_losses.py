"""What holds for every version's assigner and loss."""

from dataclasses import replace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close
from torchvision.ops import box_iou, sigmoid_focal_loss

from tests.model.support import END, HEIGHT, START, VERSIONS, WIDTH, Version, pad, random_objects
from yolofw.model.terms import binary_cross_entropy, occupied, smooth, waived

every_version = pytest.mark.parametrize("name", VERSIONS)
BOX_TERMS = {"box", "centre", "size"}


def terms_of(name, **options):
    version = Version(name, **options)
    terms, _ = version(version.random_maps(), pad(random_objects((9, 4))))
    return {key: term.item() for key, term in terms.items()}


def changed_terms(name, **options):
    before = terms_of(name)
    return {key for key, term in terms_of(name, **options).items() if term != before.get(key)}


def assert_finite_step(version, maps, targets):
    terms, _ = version(maps, targets)
    gradients = torch.autograd.grad(sum(terms.values()), maps)
    assert all(each.isfinite().all() for each in (*terms.values(), *gradients))
    return gradients


@every_version
@settings(max_examples=6)
@given(seed=st.integers(0, 999), counts=st.tuples(st.integers(0, 12), st.integers(0, 12)))
def test_padding_is_neutral(name, seed, counts):
    version = Version(name, ignore_threshold=0.3)
    maps, objects = version.random_maps(seed), random_objects(counts, seed)
    # Padding that would win slots if it counted, before the objects as well as after them.
    padded = pad(objects, 20, padding=(10, 10, 50, 40), label=2)
    padded = type(padded)(*(each.roll(4, dims=1) for each in padded))
    assert_close(version(maps, padded)[0], version(maps, pad(objects))[0])
    assert_close(version.gradients(maps, padded), version.gradients(maps, pad(objects)))


@every_version
def test_a_batch_of_background_alone_is_finite_and_trains_every_level(name):
    version = Version(name)
    gradients = assert_finite_step(version, version.random_maps(), pad([[], []]))
    assert all(each.any() for each in gradients)


@every_version
@pytest.mark.parametrize("value", [-6e4, -0.1, 0.0, 6e4])
@pytest.mark.parametrize("box", ["original", "ciou"])
def test_half_precision_sizes_that_vanish_turn_negative_or_overflow_stay_finite(name, value, box):
    version = Version(name, box=box)
    maps = [torch.full_like(each, value).half().requires_grad_() for each in version.random_maps()]
    terms, _ = version(maps, pad(random_objects((5, 2))))
    assert all(term.dtype == torch.float32 and term.isfinite() for term in terms.values())
    # The gradient goes back to half precision, where that of a huge squared error cannot fit.
    assert_finite_step(version, [each.float() for each in maps], pad(random_objects((5, 2))))


@every_version
def test_autocast_changes_neither_boxes_nor_loss(name):
    version = Version(name)
    maps, targets = version.random_maps(), pad(random_objects((9, 4)))
    with torch.autocast("cpu", torch.bfloat16):
        found = version.spec.read(maps, WIDTH, HEIGHT).boxes(), version(maps, targets)[0]
    assert_close(found, (version.spec.read(maps, WIDTH, HEIGHT).boxes(), version(maps, targets)[0]))


@every_version
def test_objects_at_the_edges_a_speck_and_one_that_fills_the_image(name):
    boxes = [
        (0, 0, WIDTH, HEIGHT),
        (0, 0, 0.01, 0.01),
        (WIDTH - 1e-3, HEIGHT - 1e-3, WIDTH, HEIGHT),
    ]
    version = Version(name)
    assert_finite_step(version, version.random_maps(images=1), pad([[(box, 1) for box in boxes]]))


@every_version
def test_the_thousandth_object_of_an_image_counts(name):
    (crowd,) = random_objects([999], size=(160, 160))
    targets = pad([[*crowd, ((230, 230, 270, 280), 1)]])
    version = Version(name, size=(320, 320))
    maps = version.random_maps(images=1)
    assert version(maps, targets)[1].matched[0, -1]
    assert_finite_step(version, maps, targets)


@pytest.mark.parametrize("name", ["yolov4", "yolov5"])
def test_gradients_of_shared_slots_repeat_bit_for_bit_on_two_threads(name):
    version, targets = Version(name, classes=80), pad(random_objects((200, 200)))
    maps, threads = version.random_maps(), torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        first, second = (version.gradients(maps, targets) for _ in range(2))
    finally:
        torch.set_num_threads(threads)
    assert_close(first, second, rtol=0, atol=0)


@every_version
def test_it_compiles_as_one_graph_and_once(name):
    version, graphs = Version(name), []

    def backend(graph, _):
        graphs.append(graph)
        return graph.forward

    torch.compiler.reset()
    compiled = torch.compile(version.criterion, fullgraph=True, backend=backend)
    for seed, progress in enumerate((START, END)):
        predictions = version.spec.read(version.random_maps(seed), WIDTH, HEIGHT)
        targets = pad(random_objects((9, seed), seed))
        found, wanted = (
            f(predictions, targets, progress)[0] for f in (compiled, version.criterion)
        )
        assert_close(found, wanted)
    assert len(graphs) == 1


@every_version
def test_each_box_term_changes_the_boxes_and_no_class(name):
    losses = {kind: terms_of(name, box=kind) for kind in ("iou", "giou", "diou", "ciou")}
    boxes = {kind: terms["box"] for kind, terms in losses.items()}
    assert boxes["iou"] < boxes["diou"] < boxes["ciou"]
    assert boxes["iou"] < boxes["giou"]
    assert {terms["class"] for terms in losses.values()} == {terms_of(name)["class"]}


@every_version
def test_the_box_weight_scales_the_box_terms_alone(name):
    once, twice = terms_of(name, box_weight=1), terms_of(name, box_weight=2)
    assert twice == pytest.approx({k: v * (2 if k in BOX_TERMS else 1) for k, v in once.items()})


@every_version
def test_focal_loss_lowers_objectness_and_classes_alone(name):
    plain, focal = terms_of(name), terms_of(name, focal_gamma=1.5)
    lowered = {key for key in plain if focal[key] < plain[key]}
    assert (
        lowered
        == changed_terms(name, focal_gamma=1.5)
        == {"object", "no_object", "class"} & set(plain)
    )


@every_version
def test_label_smoothing_changes_the_classes_alone(name):
    assert changed_terms(name, label_smoothing=0.1) == {"class"}


@every_version
def test_the_ignore_threshold_spares_background_alone(name):
    strict, lenient = (terms_of(name, ignore_threshold=each) for each in (None, 0.02))
    background = next(key for key in ("no_object", "object", "class") if key in strict)
    assert lenient.pop(background) < strict.pop(background)
    assert lenient == strict


def test_focal_loss_is_torchvisions_on_hard_targets():
    logits, targets = torch.linspace(-6, 6, 20), torch.arange(20.0) % 2
    wanted = sigmoid_focal_loss(logits, targets, alpha=-1, gamma=2)
    assert_close(binary_cross_entropy(logits, targets, focal_gamma=2), wanted)


def test_label_smoothing_is_darknets():
    assert smooth(torch.tensor([0.0, 1]), 0.1).tolist() == pytest.approx([0.05, 0.95])


def test_softmax_label_smoothing_is_torchs():
    version = Version("yolov2", label_smoothing=0.2)
    maps, targets = version.random_maps(images=1), pad([[((10, 10, 40, 40), 2)]])
    terms, matches = version(maps, targets)
    logits = version.spec.read(maps, WIDTH, HEIGHT).raw_classes[0, matches.slot[matches.valid]]
    wanted = torch.nn.functional.cross_entropy(logits, torch.tensor([2]), label_smoothing=0.2)
    assert_close(terms["class"], wanted)


@pytest.mark.parametrize("threshold", [0.0, 0.3, 0.7, 1.0])
def test_spared_slots_are_the_free_ones_past_the_threshold(threshold):
    version, targets = Version("yolov3"), pad(random_objects([60]))
    predictions = version.spec.read(version.random_maps(images=1), WIDTH, HEIGHT)
    matches = version.criterion.assigner(predictions, targets)
    close = box_iou(predictions.boxes()[0], targets.boxes[0]).amax(dim=1) > threshold
    wanted = close & ~occupied(predictions, matches)
    assert torch.equal(waived(predictions, targets, matches, threshold), wanted)


@pytest.mark.parametrize(("name", "keeper"), [("yolov1", 0), ("yolov2", 1), ("yolov3", 1)])
def test_of_two_objects_in_one_slot_darknets_choice_keeps_it(name, keeper):
    version = Version(name)
    targets = pad([[((2, 2, 30, 20), 0), ((2, 2, 30, 21), 1)]])
    _, matches = version(version.random_maps(images=1), targets)
    assert matches.matched[0].tolist() == [keeper == 0, keeper == 1]


@pytest.mark.parametrize("name", ["yolov3", "yolov5"])
def test_a_lone_class_is_trained(name):
    version = Version(name, classes=1)
    terms, _ = version(version.random_maps(), pad(random_objects((3, 3), classes=1)))
    assert terms["class"] > 0


@pytest.mark.parametrize("name", ["yolov1", "yolox", "yolov3"])
def test_decoding_a_boxs_own_targets_gives_the_box(name):
    version, targets = Version(name), pad(random_objects([1]))
    predictions = version.spec.read(version.random_maps(images=1), WIDTH, HEIGHT)
    matches, coder = version.criterion.assigner(predictions, targets), version.spec.coder
    slot = matches.slot[matches.valid][:1]
    slots, box = predictions.grid.slots[slot], targets.boxes[0]
    if name == "yolov3":
        centre, size = coder.darknet_targets(box, slots)
        raw = torch.cat([centre.logit(), size], dim=-1)
    else:
        raw = coder.encode(box, slots)
    everywhere = replace(predictions, raw_box=raw.expand_as(predictions.raw_box))
    assert_close(everywhere.boxes()[0, slot], box, atol=1e-4, rtol=0)
