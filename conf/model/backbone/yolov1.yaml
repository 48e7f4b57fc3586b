defaults: [googlenet_v1, _self_]
batch_norm: ${recipe.batch_norm}
