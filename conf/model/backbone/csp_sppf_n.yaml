defaults: [csp_sppf, _self_]
width: 0.25
depth: 0.33
