# @package _global_
# VOC07+12 with each paper's recipe and size, scored on VOC07 test. It needs a GPU, and downloads
# 2.9 GB. The papers start from ImageNet backbones, so give init=... for one model at a time.
# Not run: no results are published for this.
defaults:
  - override /recipe: paper
  - override /data: voc
  - _self_
sweep:
  - model=yolov1,yolov1_tiny,yolov2,yolov2_tiny
