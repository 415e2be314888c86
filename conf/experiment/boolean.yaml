# @package _global_
# Compares nine Boolean forms of the cascade's detectors, on all the evaluation pairs.
report:
  boolean_forms: true
cascade:
  non_matches: null
