# @package _global_
# No neck, and each generation's, between the same backbone and head.
# Not run: no results are published for this.
defaults:
  - override /model: yolov8n
  - _self_
sweep:
  - model/neck=identity,fpn,spp_fpn,pan,csp_pan_s,c2f_pan_s seed=0,1,2
image_size: 320
