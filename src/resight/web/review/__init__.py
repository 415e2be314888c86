"""The catalogue's app, in which people add photos, answer questions, look through the animals and fetch the results.

`app` puts it together. `session` keeps what each reviewer was shown. The routes are in `actions` (all that changes a
catalogue), `adding`, `pictures` and `results`, and what the pages show is in `views`, `individuals` and `recent`.
"""
