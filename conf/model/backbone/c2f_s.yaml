defaults: [c2f, _self_]
width: 0.5
depth: 0.33
