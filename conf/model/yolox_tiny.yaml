# YOLOX-tiny.
defaults:
  - backbone: csp_focus_tiny
  - neck: csp_pan_s
  - head: yolox
  - assigner: simota
  - loss: yolox
  - _self_
preset: yolox_tiny
image_size: 416
