defaults: [c2f, _self_]
width: 0.25
depth: 0.33
