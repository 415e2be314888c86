false_match: 0.005  # the share of non-matching pairs that may be accepted
missed_match: 0.05  # the share of matching pairs that may be rejected
