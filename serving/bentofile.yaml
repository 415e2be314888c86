service: service:Resight
include: [service.py, verifier.resight, trusted.txt, requirements.txt, resight/, detector/]
python:
  requirements_txt: requirements.txt
  lock_packages: false  # the requirements are pinned already, and a lock would record the index's address
envs:
  - {name: BENTOML_DO_NOT_TRACK, value: "true"}
