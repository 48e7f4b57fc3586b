defaults: [best_anchor, _self_]
also_above: 0.213
shared: true
