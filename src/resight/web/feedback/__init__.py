"""What flows back from the service: the pairs that it keeps, their true labels, and the error rates that those show.

`store` is the folder that holds them. `rates` measures the errors on its random sample. `app` is the page on which
people label the pairs, and `ops.feedback` hands them to training.
"""
