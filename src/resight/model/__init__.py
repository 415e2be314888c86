"""A trained model, and all that it needs to go from features to a decision. Nothing here trains.

`model.Model` holds the parts. Its two `forest`s predict the match state and photobombs, `calibration` makes their
output into probabilities, and `decision` applies the thresholds. The `guards` take a decision back where the error
budget does not hold, as on photos beyond the model's `familiarity`. The `cascade` may stop a pair early, `likeness` and
`linking` are what a catalogue decides by, and `file_format` reads and writes the whole as a verifier file.
"""
