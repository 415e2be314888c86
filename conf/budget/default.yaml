# The error budget: how often a decision that no person sees may be wrong.
false_match: 0.005  # the share of non-matching pairs that may be accepted
missed_match: 0.05  # the share of matching pairs that may be rejected
false_link: 0.01  # the share of a catalogue's automatic links that may be wrong
missed_link: 0.01  # the share of resightings that a catalogue may take for new animals
decoys: true  # where labels cannot prove false_match or false_link, estimate them: see docs/no-labels.md
