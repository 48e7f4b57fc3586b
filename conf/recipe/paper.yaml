# @package _global_
# Each version's own recipe. docs/recipes.md lists where these depart from the originals.
defaults:
  - paper@_global_: ${model}
  - _self_
recipe:
  name: paper
