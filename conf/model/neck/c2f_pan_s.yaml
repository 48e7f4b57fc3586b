defaults: [c2f_pan, _self_]
depth: 0.33
