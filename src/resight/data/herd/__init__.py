"""The synthetic herd: seeded photos of striped and spotted animals, with their labels.

`resight train` uses it when it is given no data, and so do the tests. From the top down:

- `survey` writes the herd as a user would hold it: photos, an annotation table and a pair file.
- `sightings` decides who was seen when, where and with whom, and what the observer wrote down.
- `scene` takes one photo: scenery, animals, bushes, light, lens and box.
- `camera_traps` writes a study with fixed cameras instead, and `trap_frame` takes one of its frames.
- `animal` draws one animal, and `canvas` has the picture operations that both use.
- `folder` writes the files without replacing anything of the user's.

The same seed must always give the same bytes, since that is how a herd that an earlier release wrote is recognised.
So keep the order of the random draws, and give a new effect a random generator of its own.
"""
