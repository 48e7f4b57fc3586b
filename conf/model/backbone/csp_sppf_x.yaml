defaults: [csp_sppf, _self_]
width: 1.25
depth: 1.33
