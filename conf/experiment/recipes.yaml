# @package _global_
# How much is the model, and how much the way it was trained? Each recipe gets the same epochs.
# Not run: no results are published for this.
sweep:
  - model=yolov3_tiny,yolov5n,yolov8n recipe=paper,modern seed=0,1,2
image_size: 320
epochs: 100
