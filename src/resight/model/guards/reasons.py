"""The reasons that the guards give. Other code recognises a guarded verdict by its reason."""

SHARED_SCENERY = "the match may come from scenery or a banner that both photos show"
UNFAMILIAR = "a photo is unlike those that the model was trained on, and may show another species"
OPPOSITE_SIDES = "the photos show opposite sides"
MAYBE_OPPOSITE_SIDES = "the photos may show opposite sides"

GUARD_REASONS = (SHARED_SCENERY, UNFAMILIAR, OPPOSITE_SIDES, MAYBE_OPPOSITE_SIDES)
#: With these, a high `p_positive` is no evidence of the same animal.
NO_EVIDENCE_OF_SAME = (SHARED_SCENERY, UNFAMILIAR)
#: With these, a low `p_positive` is no evidence of different animals.
NO_EVIDENCE_OF_DIFFERENT = (UNFAMILIAR, OPPOSITE_SIDES, MAYBE_OPPOSITE_SIDES)
