"""The `resight` command line: argument parsing and printing, and no logic.

`main` runs one module of `commands`. Each command calls a function of a lower layer, and words its result.
`options`, `reading` and `paths` declare the arguments that commands share, and `text` has their shared wording.
"""
