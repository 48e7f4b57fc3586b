# @package _global_
# v3's own box terms against the IoU family, with all else the same.
# Not run: no results are published for this.
defaults:
  - override /model: yolov3_tiny
  - _self_
sweep:
  - model.loss.box=original,iou,giou,diou,ciou seed=0,1,2
image_size: 320
