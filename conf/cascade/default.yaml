alpha: 0.99  # the share of the matches that the full model accepts which the early stages must let through
non_matches: 1200  # the most non-matching pairs that the stages are fitted on; null takes all the evaluation pairs
