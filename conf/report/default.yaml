# The costly analyses, which a sweep makes for its winner only. 0 turns one off.
queries: 100  # for the re-ranking curve
gallery: 4  # pictures of each kind of failure; the search for label errors comes with them
pruning_curve: false
boolean_forms: false  # compare other ways to combine the cascade's detectors
