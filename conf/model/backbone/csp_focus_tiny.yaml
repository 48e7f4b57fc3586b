defaults: [csp_focus, _self_]
width: 0.375
depth: 0.33
