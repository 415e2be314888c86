"""Print the CPU time of one `resight search`, once the gallery is indexed and the program has started.

speed.py runs it as `warm_search.py QUERIES --in GALLERY [OPTIONS]`.
"""

import json
import sys
import time

from resight.cli.main import main

if __name__ == "__main__":
    queries = sys.argv[1]
    gallery = sys.argv[3]
    options = [*sys.argv[2:], "--workers", "1"]  # so that this process does all the work
    assert main(["search", gallery, *options]) == 0  # indexes the gallery, and loads the compiled loops

    start = time.process_time()
    assert main(["search", queries, *options]) == 0
    print(json.dumps({"cpu_seconds": time.process_time() - start}))
