workers: null  # processes; null means one per core
