defaults: [csp_sppf, _self_]
width: 0.5
depth: 0.33
