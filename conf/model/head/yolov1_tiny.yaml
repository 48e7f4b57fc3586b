defaults: [grid, _self_]
hidden: 0
