defaults: [anchor, _self_]
scale_xy: 1.05
anchors: ${recipe.anchors}
prior: ${recipe.prior}
