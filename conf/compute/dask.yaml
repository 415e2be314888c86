# Needs the extra [dask]. docs/scale.md shows how to start a cluster.
scheduler: local  # an address such as tcp://10.0.0.5:8786, or local to start a cluster on this machine
workers: null  # this machine's cores to use; null means all
