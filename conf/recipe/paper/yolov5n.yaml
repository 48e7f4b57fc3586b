# @package _global_
defaults: [_since_v5, _self_]
recipe:
  anchors:
    - [[10, 13], [16, 30], [33, 23]]
    - [[30, 61], [62, 45], [59, 119]]
    - [[116, 90], [156, 198], [373, 326]]
