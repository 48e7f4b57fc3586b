defaults: [csp_pan, _self_]
depth: 1.33
