defaults: [anchor, _self_]
anchors: ${recipe.anchors}
prior: ${recipe.prior}
