defaults: [v1_convs, _self_]
batch_norm: ${recipe.batch_norm}
