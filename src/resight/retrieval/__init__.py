"""One annotation against many: finding the few candidates that are worth giving to the verifier.

Training uses it to find hard pairs, a catalogue to find candidates, and `resight search` to rank photos for a user.
From the top down:

- `search` ranks a table of photos for each query, with any matcher.
- `matchers` builds the matchers that `--matcher` names, in the pose that `poses` chooses.
- `scoring` says what a matcher is, and has the three kinds: classic, LNBNN and re-ranked.
- `classic` has the classic matchers, which compare one pair at a time.
- `lnbnn` lets a query's keypoints vote for the annotations that hold their nearest `neighbours`.
- `index` stores the keypoints that are searched, with an `inverted` index over them once there are many.
"""
