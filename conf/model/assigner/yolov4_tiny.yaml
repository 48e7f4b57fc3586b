defaults: [best_anchor, _self_]
shared: true
