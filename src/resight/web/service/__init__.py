"""The HTTP service: the verify journey, for other programs. `serving/service.py` mounts it in BentoML.

A request with photos passes through these modules in turn:

1. `limits` receives it, within the limits on size and on `uploads`, and admits it unless the service is full.
2. `app` has its route. `schemas` defines the form and the answer, and `forms` reads the photos' metadata, in
   which `misspellings` looks for slips.
3. `dispatch` waits for a free process of the `pool`, and hands it the photos. It also changes the `served` model.
4. `jobs` runs in that process. It decodes, boxes and describes the photos, and calls the verifier. `keeping` may put
   the pair into the feedback folder.
5. `monitoring` counts and times the request, and logs its verdicts.

The script in every built Bento imports `create_app` from here, so both keep their names.
"""

from resight.web.service.app import create_app

__all__ = ["create_app"]
