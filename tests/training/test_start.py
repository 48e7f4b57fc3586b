import logging

import numpy as np
import pytest
import torch

import yolofw
from yolofw.data.opening import open_dataset
from yolofw.experiments.compose import compose
from yolofw.model.weights import read_weights
from yolofw.training.coverage import unmatched_objects
from yolofw.training.start import describe_model, starting_detector


@pytest.fixture(scope="module")
def trained(quick, tmp_path_factory):
    return yolofw.train(*quick, f"run_dir={tmp_path_factory.mktemp('source') / 'run'}")


def describe(*overrides):
    config = compose(overrides)
    return config, describe_model(config, open_dataset(config.data, for_training=True))


def test_anchors_are_fitted_unless_the_recipe_or_the_user_gives_them(quick):
    def anchors(*more):
        return describe(*quick, *more)[1].model.head.options["anchors"]

    # The shapes are squares, 14 to 40% as long as the pictures are high.
    fitted = np.reshape(anchors(), (6, 2))
    assert 6 < fitted.min() < fitted.max() < 20
    np.testing.assert_allclose(fitted[:, 0], fitted[:, 1], atol=0.02)
    assert anchors("recipe=paper")[0][0] == [10, 14]
    assert anchors("model.head.anchors=[[[3,4]],[[5,6]]]") == [[[3, 4]], [[5, 6]]]


def test_init_alone_brings_the_files_own_model(trained, shapes):
    config, manifest = describe(f"init={trained.path}", f"data.path={shapes}")
    tensors, origin = read_weights(trained.weights)
    assert manifest == origin
    started = starting_detector(config, manifest, resuming=False).state_dict()
    assert all(torch.equal(started[name], tensors[name]) for name in tensors)


def test_init_onto_other_classes_says_what_stays_fresh(trained, quick, caplog):
    config, manifest = describe(*quick, f"init={trained.weights}", "data.classes=[circle]")
    with caplog.at_level(logging.INFO, "yolofw"):
        starting_detector(config, manifest, resuming=False)
    assert "backbone 21 of 21, neck 12 of 12, head 0 of 4" in caplog.text
    assert "fresh: head.outputs.0.weight" in caplog.text


def test_init_that_fits_nowhere_is_refused(trained, shapes):
    config, manifest = describe("model=yolov8n", f"init={trained.path}", f"data.path={shapes}")
    with pytest.raises(yolofw.UserError, match="No layer"):
        starting_detector(config, manifest, resuming=False)


def test_a_frozen_backbone_keeps_its_weights_and_statistics(trained, quick, tmp_path):
    tuned = yolofw.train(
        *quick, f"init={trained.path}", "freeze_backbone=true", f"run_dir={tmp_path}"
    )
    before, after = read_weights(trained.weights)[0], read_weights(tuned.weights)[0]
    changed = {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"neck", "head"}


def test_a_grid_of_one_cell_holds_one_object_an_image(shapes):
    config = compose(
        ["model=yolov1_tiny", "model.head.side=1", "image_size=64", f"data.path={shapes}"]
    )
    dataset = open_dataset(config.data)
    train = dataset.splits["train"]
    assert unmatched_objects(config, dataset) == len(train.objects) - len(train)
