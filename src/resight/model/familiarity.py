"""What a model's training photos looked like, so that it can tell when it is shown something else."""

from dataclasses import dataclass

from resight.runtime.arrays import Floats, Learned


@dataclass(frozen=True, eq=False, repr=False)
class Familiarity(Learned):
    """The fitted arrays."""

    centre: Floats
