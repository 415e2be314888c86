"""From an annotation to its description: the first step of verifying a pair, and of training and searching.

Everything here looks at one photo at a time, so its results are cached per photo. In the order of the work:

1. `chip` cuts the annotation's box out of its photo, and `foreground` estimates which of those pixels are animal.
2. `preparation` puts the chip in a pose. With `body`, it can cut the animal out of a plain backdrop and straighten it.
3. `description` gives the chip's sparse description: the `keypoints` and their descriptors. Start reading there.
4. `pattern` gives its dense description: descriptors on regular grids, read from `gradients`. That needs the
   `pattern_model` which training fits for a species.

The rest serve one purpose each: `backbone` (a pretrained network, for `features=deep`), `quick` (the fast matcher's
keypoints), `binary` (the classic matchers' black and white chips), `alterations` (synthetic training examples),
`distortion` (what the pattern model learns to ignore), `texture` (what tells one species from another) and
`sides` (left or right).

Whole photos first need boxes: `reading` reads a user's data, and has `detecting` add those that `detection` finds.

Images are indexed [y, x], points are (x, y), and y points down, so a positive angle turns clockwise.
"""
