# Every key, with its meaning, is in docs/configuration.md. Later entries win.
defaults:
  - defaults # neutral values, from yolofw/training/config.py
  - _self_
  - recipe: modern # before model, or Hydra cannot tell recipe=paper which model it is for
  - model: yolov8n
  - augment: null # null leaves the recipe's own
  - data: null
  - trainer: null
  - logger: null
  - experiment: null

fit: ${oc.select:model.fit,letterbox}
# The first value is for the generated pictures, and the second for a dataset.
image_size: ${demo_or:160,${model.image_size}}
epochs: ${demo_or:15,100}
