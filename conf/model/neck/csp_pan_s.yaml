defaults: [csp_pan, _self_]
depth: 0.33
