defaults: [csp_sppf, _self_]
width: 0.75
depth: 0.67
