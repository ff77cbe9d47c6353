"""An index of the documents that earlier runs kept, without their text.

index.json      the format's version, the parameters, and each batch with its files and shards
shards/NAME     Arrow: `id`, `row`, `kind`, `digest`, `check`, `bands`, `weight`, and `shingles`,
                the distinct 64-bit hashes as bytes. A batch's dependencies have `row` and `digest`.

Shards are never changed, and one writer at a time holds a lock. To change the list of batches in
step with an output, it stores the new list in index.json as `pending`, under a random commit id.
The output's run.json then gets that id, and the list takes effect exactly when that is committed.
A reader that finds a pending list looks at the output, so a crash at any step leaves the index in
agreement with it. The next writer stores that outcome, and deletes the shards that are not listed.
"""

import json
import re
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from minespark.corpus.duplicates.batches import Batch
from minespark.corpus.duplicates.options import DedupOptions
from minespark.runtime.cards import reading_card
from minespark.runtime.claims import claim_of
from minespark.runtime.durability import replace_file
from minespark.runtime.manifest import MANIFEST_FILE, find_manifest
from minespark.runtime.options import require
from minespark.runtime.places import Location, Place

FORMAT, KIND = 1, "dedup index"
CARD, SHARDS, LOCK = "index.json", "shards", ".lock"
STORE_SETTINGS = "endpoint_override", "region", "scheme"  # the parts of a URI that are no secret
SHARD_NAME = re.compile("[0-9a-f]{32}")
OWN_FILE = re.compile(r"\.lock|[0-9a-f]{32}")  # or an index.json whose write was interrupted


def parameters_of(options: DedupOptions) -> dict[str, Any]:
    """All that must agree for two runs' documents to be compared."""
    recipe = options.recipe()
    return {
        "method": options.method,
        "threshold": recipe.threshold,
        **recipe.banding.to_json(),
        "seed": recipe.seed,
        "group_by": [name.strip().casefold() for name in options.group_by],
        **recipe.rule.to_json(),
    }


@dataclass(frozen=True)
class Index:
    folder: Place
    parameters: dict[str, Any]
    batches: list[Batch]
    has_pending: bool = False  # index.json does not yet store the outcome of a transaction

    @classmethod
    def open(cls, location: Location, options: DedupOptions, may_be_new: bool) -> "Index":
        folder, wanted = Place.of(location).resolved(), parameters_of(options)
        if not (folder / CARD).exists():
            require(may_be_new, f"{folder} holds no index. To make one, pass --save-index.")
            used = [info for info in folder.listing() if not OWN_FILE.fullmatch(info.base_name)]
            require(not used, f"{folder} is not an index, and not empty. Choose another folder.")
            return cls(folder, wanted, [])
        index = cls.from_directory(folder)
        differences = [
            f"{name} {value}, not {wanted.get(name)}"
            for name, value in index.parameters.items()
            if wanted.get(name) != value
        ]
        require(not differences, f"The index in {folder} was made with {'; '.join(differences)}.")
        return index

    @classmethod
    def from_directory(cls, directory: Place) -> "Index":
        """Read an existing index, whatever its parameters."""
        with reading_card(directory / CARD, "index", FORMAT) as card:
            require(card.get("kind") == KIND, f"{directory} is not an index of dedup.")
            stored, pending = card, card.get("pending")
            if pending and _has_commit(Place.of(pending["output"]), pending["commit"]):
                stored = pending
            batches = list(map(Batch.from_json, stored["batches"]))
            return cls(directory, card["parameters"], batches, bool(pending))

    def check_batch_survives(self, output: Place | None, contents: Collection[str]) -> None:
        """Raise if a run that does not save here would overwrite a batch with other `contents`."""
        require(
            all(batch.content in contents for batch in self.find_output_batches(output)),
            f"{output} holds a batch of the index {self.folder}, which would then list documents "
            f"that no output holds. Pass --save-index {self.folder} to dedup to replace the batch "
            "too, choose another output, or delete the index.",
        )

    def find_batch(self, content: str | None) -> Batch | None:
        return next((batch for batch in self.batches if batch.content == content), None)

    def find_output_batches(self, output: Place | None) -> list[Batch]:
        """Return the batches whose result is in `output`, and in no other known directory."""
        if not output:
            return []
        contents = {section["batch"] for section in _read_index_sections(output)}
        return [
            batch
            for batch in self.batches
            if batch.content in contents
            and (batch.output == format_location(output) or not self.is_output_intact(batch))
        ]

    def is_output_intact(self, batch: Batch) -> bool:
        sections = _read_index_sections(Place.of(batch.output)) if batch.output else []
        return any(section["batch"] == batch.content for section in sections)

    def select_compared(self, content: str, replaced: Sequence[Batch]) -> "Index":
        """Return the index that a batch is compared with. A retry sees what the first run saw."""
        batches = self.batches
        if retried := self.find_batch(content):
            batches = batches[: retried.compared_count or batches.index(retried)]
        excluded = {content, *(batch.content for batch in replaced)}
        return replace(self, batches=[batch for batch in batches if batch.content not in excluded])

    @contextmanager
    def locked(self, options: DedupOptions) -> Iterator["Index"]:
        """The index as it now is, for one writer."""
        (self.folder / LOCK).make_folder()
        claim = claim_of(self.folder / LOCK)
        try:
            require(claim.acquire(), f"Another run is adding to {self.folder}. Repeat this one.")
            index = Index.open(self.folder, options, may_be_new=True)
            # An empty list is stored too, so that what a failed run leaves is known to be ours.
            if index.has_pending or not index.batches:
                index = index.write_batches(index.batches)
            (self.folder / SHARDS).make_folder()
            try:
                yield index
            finally:
                with suppress(OSError):  # the next writer repeats it
                    Index.open(self.folder, options, may_be_new=True)._delete_unlisted_shards()
        finally:
            claim.release()

    @contextmanager
    def commit_with_output(self, batches: list[Batch], output: Place | None) -> Iterator[str]:
        """Make `batches` count once the yielded id is committed to `output`, under the lock.

        Without an output, they count if the body of the `with` succeeds.
        """
        commit_id = uuid.uuid4().hex
        if not output or batches == self.batches:
            yield commit_id
            if batches != self.batches:
                self.write_batches(batches)
            return
        stored = [batch.to_json() for batch in batches]
        pending = {"commit": commit_id, "output": format_location(output), "batches": stored}
        self._write_metadata({"pending": pending})
        try:
            yield commit_id
        finally:
            with suppress(OSError):  # the output has decided, whether or not this is stored
                self.write_batches(batches if _has_commit(output, commit_id) else self.batches)

    def write_batches(self, batches: list[Batch]) -> "Index":
        index = replace(self, batches=batches, has_pending=False)
        index._write_metadata({})
        return index

    def _delete_unlisted_shards(self) -> None:
        if self.has_pending:
            return
        listed = {s.name for b in self.batches for s in [*b.shards, *(b.dependencies or ())]}
        for info in (self.folder / SHARDS).listing():
            if info.base_name not in listed and SHARD_NAME.fullmatch(info.base_name):
                self.folder.at(info.path).remove()

    def _write_metadata(self, extra: dict[str, Any]) -> None:
        batches = [batch.to_json() for batch in self.batches]
        card = {"kind": KIND, "format": FORMAT, "parameters": self.parameters, "batches": batches}
        replace_file(self.folder / CARD, json.dumps(card | extra).encode())


def check_overwritten_indexes(output: Place, new_sections: Sequence[dict[str, Any]]) -> None:
    """Raise if a result with these `index` sections would orphan a batch that `output` holds."""
    old, new = (
        {section["saved_to"] for section in sections if "saved_to" in section}
        for sections in (_read_index_sections(output), new_sections)
    )
    for directory in map(Place.of, sorted(old - new)):
        if (directory / CARD).exists():
            contents = {section["batch"] for section in new_sections}
            Index.from_directory(directory).check_batch_survives(output, contents)


def _read_index_sections(output: Place) -> list[dict[str, Any]]:
    """Return the `index` section of each step of the result in `output` that has one."""
    manifest = find_manifest(output / MANIFEST_FILE) or {}
    return [step["index"] for step in manifest.get("steps", [manifest]) if "index" in step]


def format_location(path: Place) -> str:
    """Return what is stored to find `path` again: its URI, without any credentials."""
    settings = [pair for pair in parse_qsl(urlsplit(path.root).query) if pair[0] in STORE_SETTINGS]
    return f"{path}?{urlencode(settings, safe=':/')}" if settings else str(path)


def _has_commit(output: Place, commit_id: str) -> bool:
    return any(section.get("commit") == commit_id for section in _read_index_sections(output))
