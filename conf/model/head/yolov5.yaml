defaults: [anchor, _self_]
scale_xy: 2.0
size: square
anchors: ${recipe.anchors}
prior: ${recipe.prior}
