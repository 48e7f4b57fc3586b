# YOLOX-s.
defaults:
  - backbone: csp_focus_s
  - neck: csp_pan_s
  - head: yolox
  - assigner: simota
  - loss: yolox
  - _self_
preset: yolox_s
image_size: 640
