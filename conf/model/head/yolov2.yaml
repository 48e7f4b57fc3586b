defaults: [anchor, _self_]
per_level: 5
classes: softmax
anchors: ${recipe.anchors}
prior: ${recipe.prior}
