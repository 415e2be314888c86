alpha: 0.99  # the share of the matches that the full model accepts which the early stages must let through
