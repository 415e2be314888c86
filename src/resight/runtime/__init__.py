"""The bottom layer: what every journey needs in order to run, and which knows nothing about animals.

- `errors`: the errors that end a command with a message and an exit code.
- `workers` and `cluster`: running a function over many items, on this machine's cores or on Dask.
- `blas`: keeping matrix products to one thread meanwhile.
- `cache`, `blob_store` and `eviction`: keeping computed arrays and large index files on disk, within a size.
- `files` and `outputs`: writing a file whole or not at all, and never over an input.
- `arrays`, `products`, `compiled` and `union_find`: array types and small numerical tools.
- `ports`: checking a server's address before it starts.
"""
