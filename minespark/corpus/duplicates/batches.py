"""A batch of a dedup index, as `index.json` stores it."""

from typing import Any, NamedTuple, Self


class Shard(NamedTuple):
    name: str
    rows: int
    nbytes: int
    first_row: int


class IndexedFile(NamedTuple):
    path: str
    size: int
    modified: int | None
    first_row: int


class Batch(NamedTuple):
    """The documents that one run kept. Release 0.1.0 stored none of the optional fields."""

    content: str  # a hash of its documents and their ids, by which a retry is known
    kept: str  # which were preferred, and how many were removed
    rows: int  # of its input
    files: list[IndexedFile]  # none for a DataFrame
    shards: list[Shard]
    # The digests of this index's documents whose duplicates it removed. None if they are unknown.
    dependencies: list[Shard] | None = None
    output: str | None = None  # the directory that holds its result, if one was written
    # If it replaced a batch: how many the index then had, since it was compared with all of them.
    compared_count: int | None = None

    @property
    def label(self) -> str:
        """What identifies it in a message."""
        if self.output:
            return f"the batch in {self.output}"
        return f"the batch of {self.files[0].path}" if self.files else "the batch of a DataFrame"

    def to_json(self) -> dict[str, Any]:
        data = {
            "content": self.content,
            "kept": self.kept,
            "rows": self.rows,
            "files": [[f.path, f.size, f.modified, f.first_row] for f in self.files],
            "shards": _shards_to_json(self.shards),
            "dependencies": self.dependencies and _shards_to_json(self.dependencies),
            "output": self.output,
            "compared_count": self.compared_count,
        }
        return {key: value for key, value in data.items() if value is not None}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        dependencies = data.get("dependencies")
        return cls(
            content=data["content"],
            kept=data["kept"],
            rows=data["rows"],
            files=[
                IndexedFile(path=path, size=size, modified=modified, first_row=first_row)
                for path, size, modified, first_row in data["files"]
            ],
            shards=_shards_from_json(data["shards"]),
            dependencies=dependencies and _shards_from_json(dependencies),
            output=data.get("output"),
            compared_count=data.get("compared_count"),
        )


def _shards_to_json(shards: list[Shard]) -> list[list[Any]]:
    return [[shard.name, shard.rows, shard.nbytes, shard.first_row] for shard in shards]


def _shards_from_json(data: list[list[Any]]) -> list[Shard]:
    return [
        Shard(name=name, rows=row_count, nbytes=byte_count, first_row=first_row)
        for name, row_count, byte_count, first_row in data
    ]
