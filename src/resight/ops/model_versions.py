"""How the versions of one named model are kept in MLflow's registry. The policy lies above, in `registry.py`.

The model `zebra` is two entries. `zebra-match-state` is the one that counts: its version numbers and aliases are those
that users see, and each of its versions holds the whole verifier. `zebra-photobomb` mirrors it.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from mlflow.entities import LoggedModel
from mlflow.entities.model_registry import ModelVersion
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

from resight.ops.loading import download_verifier
from resight.ops.model_entries import MATCH_STATE, PHOTOBOMB, entry_name, headline_tags, version_description
from resight.ops.references import CHALLENGER, CHAMPION, FORMAT_TAG, STORE_FORMAT
from resight.ops.store import Store, ignoring
from resight.verifier import Verifier


@dataclass(frozen=True)
class ModelVersions:
    """The versions and aliases of the model `name`. Hold its lock (`registry_lock.locked`) in order to write."""

    store: Store
    name: str

    def by_number(self) -> dict[int, ModelVersion]:
        """Return every version, oldest first."""
        found = self.store.client.search_model_versions(f"name = '{self._entry(MATCH_STATE)}'")
        versions = {int(version.version): version for version in found}
        return {number: versions[number] for number in sorted(versions)}

    def aliases(self) -> dict[str, int]:
        """Return the version number that each alias points to."""
        entry = self.store.client.get_registered_model(self._entry(MATCH_STATE))
        return {alias: int(number) for alias, number in entry.aliases.items()}

    def champion(self) -> int | None:
        """Return the champion's version number, if there is a champion."""
        return self.aliases().get(CHAMPION)

    def download(self, number: int) -> Verifier:
        """Return a version's verifier, as it was stored."""
        return download_verifier(self.store, str(self._version(number).source))

    def add(self, verifier: Verifier, logged: Mapping[str, LoggedModel], candidates: int) -> int:
        """Register a run's two `logged` models, linked to each other, and return the new version's number.

        `candidates` is how many settings the verifier is the best of.
        """
        card = verifier.card
        config = card["config"]
        shared_tags = {
            "fingerprint": card["fingerprint"],
            "budget": ", ".join(f"{error}={rate}" for error, rate in config["budget"].items()),
            "features": config["features"]["kind"],
        }
        if card["feature_files"]:
            shared_tags["feature_files"] = json.dumps(card["feature_files"], ensure_ascii=False)
        photobomb_tags = shared_tags | headline_tags(PHOTOBOMB, card["metrics"])
        match_state_tags = shared_tags | headline_tags(MATCH_STATE, card["metrics"])

        # The photobomb model goes first, so that no match-state version is ever without one.
        photobomb = self._add_to_entry(PHOTOBOMB, logged[PHOTOBOMB], photobomb_tags)
        match_state_tags |= {"photobomb_version": photobomb, "candidates": str(candidates)}
        match_state = self._add_to_entry(MATCH_STATE, logged[MATCH_STATE], match_state_tags)

        client = self.store.client
        client.set_model_version_tag(self._entry(PHOTOBOMB), photobomb, "match_state_version", match_state)
        numbers = {PHOTOBOMB: photobomb, MATCH_STATE: match_state}
        for kind, number in numbers.items():
            description = version_description(self.name, kind, numbers, logged[kind])
            client.update_model_version(self._entry(kind), number, description)
        return int(match_state)

    def move_alias(self, alias: str, number: int) -> None:
        """Point an alias at a version. The first write commits; the rest is tidying that the next call would repeat."""
        client = self.store.client
        client.set_registered_model_alias(self._entry(MATCH_STATE), alias, str(number))
        aliases = self.aliases()
        if CHALLENGER in aliases and aliases[CHALLENGER] == aliases.get(CHAMPION):
            client.delete_registered_model_alias(self._entry(MATCH_STATE), CHALLENGER)
            del aliases[CHALLENGER]
        self._mirror(aliases)

    def _mirror(self, aliases: Mapping[str, int]) -> None:
        """Give the photobomb entry exactly these aliases, each on the version that goes with the match-state one."""
        client = self.store.client
        mirror = self._entry(PHOTOBOMB)
        for stale in set(client.get_registered_model(mirror).aliases) - set(aliases):
            client.delete_registered_model_alias(mirror, stale)
        for alias, number in aliases.items():
            client.set_registered_model_alias(mirror, alias, self._version(number).tags["photobomb_version"])

    def _add_to_entry(self, kind: str, model: LoggedModel, tags: dict[str, str]) -> str:
        """Register a logged model as the next version of its kind, and return that version's number."""
        client = self.store.client
        entry = self._entry(kind)
        with ignoring("RESOURCE_ALREADY_EXISTS"):
            client.create_registered_model(entry, {FORMAT_TAG: STORE_FORMAT})
        created = client.create_model_version(
            entry, model.artifact_location, model.source_run_id, tags, model_id=model.model_id
        )
        # A server links the logged model to its version, but a local store does not.
        link = json.dumps([{"name": entry, "version": int(created.version)}])
        client.set_logged_model_tags(model.model_id, {MLFLOW_MODEL_VERSIONS: link})
        return str(created.version)

    def _version(self, number: int) -> ModelVersion:
        return self.store.client.get_model_version(self._entry(MATCH_STATE), str(number))

    def _entry(self, kind: str) -> str:
        return entry_name(self.name, kind)
