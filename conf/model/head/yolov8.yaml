defaults: [decoupled, _self_]
prior: ${recipe.prior}
