"""Finding the animals in whole photos, for `resight detect`, `--boxes auto` and the service.

1. `source` finds a detector's files, by its name on Hugging Face or in a folder.
2. `network` runs it on one photo, which gives many candidate boxes. The default detector has a fast path of its own,
   in `detr` and `resnet`.
3. `boxes` merges the candidates into one box for each animal.
4. `usability` says which of those animals cannot be identified, and why.
5. `detector` does all this for many photos, with the cache and a progress bar. Start reading there.

PyTorch is in the optional extra `deep`. Only the modules of step 2 import it, and they are loaded only when a photo is
not in the cache.
"""
