defaults: [decoupled, _self_]
coder: offset
objectness: true
stem: true
prior: ${recipe.prior}
