# Pairs per photo: from the top, middle and bottom of its LNBNN ranking, and at random.
positive: [4, 2, 2, 2]
negative: [3, 2, 1, 2]
incomparable: [1, 0, 0, 0]
reuse: false  # true takes most pairs from the evaluation pairs, whose features are computed anyway
enough_labels: 30  # with fewer photobomb or incomparable labels, synthetic examples are added
made_per_fold: 24  # synthetic photos with a second animal; a third as many get background, or are obscured
