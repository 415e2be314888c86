# @package _global_
# Plots MCC against the number of features, and keeps a model with 25.
model:
  dimensions: 25
report:
  pruning_curve: true
