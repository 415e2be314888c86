"""QUERIES --in GALLERY ...: the CPU time of that search, after one for the gallery's own photos has indexed them."""

import json
import sys
import time

from resight.cli.main import main

if __name__ == "__main__":
    queries, *options = *sys.argv[1:], "--workers", "1"  # so that this process does all the work
    assert main(["search", options[1], *options]) == 0
    start = time.process_time()
    assert main(["search", queries, *options]) == 0
    print(json.dumps({"cpu_seconds": time.process_time() - start}))
