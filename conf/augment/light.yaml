# No mosaic: for images whose layout matters.
defaults: [_neutral, _self_]
scale: [0.8, 1.2]
translate: 0.1
flip: 0.5
brightness: 0.2
