"""A path on any file system that pyarrow opens."""

import os
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType, LocalFileSystem, copy_files

from minespark.errors import MinesparkError

_URI = re.compile(r"[a-zA-Z][a-zA-Z0-9+]+:/")
_FILE_URI = re.compile(r"file:(?://(?P<host>[^/]*))?(?P<path>/.*)?", re.IGNORECASE | re.DOTALL)
# These need a bucket, so `s3:/bucket/key` can only be what pathlib makes of `s3://bucket/key`.
_BUCKET_URI = re.compile(r"(s3[an]?|gc?s|abfss?):/(?!/)", re.IGNORECASE)
_OBJECT_STORES = {"s3", "gcs", "abfs"}  # by `FileSystem.type_name`
LARGEST_COPY = 5 * 10**9  # S3 moves an object by a copy on the server, which it limits


@cache
def _filesystem(root: str) -> tuple[FileSystem, str]:
    return FileSystem.from_uri(root) if root else (LocalFileSystem(), "")


def parse_local_path(location: str | os.PathLike[str]) -> str | None:
    """Return the path that a plain path or a `file:` URI names, or None for another URI.

    >>> parse_local_path("file:/a%20b"), parse_local_path("a%20b"), parse_local_path("hdfs:/a")
    ('/a b', 'a%20b', None)
    """
    text = os.fspath(location)
    if not _URI.match(text):
        return text
    if not (match := _FILE_URI.fullmatch(text)):
        return None
    if (match["host"] or "localhost").lower() != "localhost" or not match["path"]:
        raise MinesparkError(
            "A file: URI needs an absolute path and no host, as in file:///data/in, "
            f"got host {(match['host'] or '').rpartition('@')[2]!r} and path {match['path']!r}."
        )
    return "/" + unquote(match["path"], errors="surrogateescape").lstrip("/")


@dataclass(frozen=True)
class Place:
    """An absolute path. `root` may hold credentials, so only `str(place)` is ever shown."""

    path: str
    root: str = field(default="", repr=False)  # the URI without its path; empty for local files

    @classmethod
    def of(cls, location: "Location") -> "Place":
        if isinstance(location, Place):
            return location
        if (path := parse_local_path(location)) is not None:
            return cls(os.path.abspath(os.path.expanduser(path)))
        text = os.fspath(location)
        if _BUCKET_URI.match(text):
            text = text.replace(":/", "://", 1)
        parts = urlsplit(text, allow_fragments=False)
        scheme = {"s3a": "s3", "s3n": "s3"}.get(parts.scheme, parts.scheme)
        root = f"{scheme}://{parts.netloc}/?{parts.query}".removesuffix("?")
        try:
            prefix = _filesystem(root)[1].rstrip("/")
        except (pa.ArrowException, OSError) as error:
            cause = str(error).replace(root, "the URI")
            raise MinesparkError(f"Cannot open {cls(parts.path, root)}: {cause}") from None
        return cls((prefix + parts.path).rstrip("/"), root)

    def __str__(self) -> str:
        if self.is_local:
            return self.path
        parts = urlsplit(self.root)
        host = parts.netloc.rpartition("@")[2] if self.path.startswith("/") else ""
        return f"{parts.scheme}://{host}{self.path}"

    def __truediv__(self, name: str) -> "Place":
        return self.at(f"{self.path.rstrip('/')}/{name}")

    def at(self, path: str) -> "Place":
        """Another path on the same file system."""
        return Place(path, self.root)

    @property
    def fs(self) -> FileSystem:
        return _filesystem(self.root)[0]

    @property
    def is_local(self) -> bool:
        return not self.root

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Place":
        return self.at(self.path.rpartition("/")[0] or "/")

    def resolved(self) -> "Place":
        return self.at(os.path.realpath(self.path)) if self.is_local else self

    def contains(self, other: "Place") -> bool:
        return f"{other}/".startswith(f"{str(self).rstrip('/')}/")

    def info(self) -> FileInfo:
        return self.fs.get_file_info(self.path)

    def read_version(self) -> str | None:
        """Return a value that changes with the file's content, even if its size and mtime do not.

        That is the inode's change time, or the object's ETag, which costs one request. It is None
        if the file is missing, or if its file system has neither.
        """
        with suppress(FileNotFoundError):
            if self.is_local:
                status = os.stat(self.path)
                return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
            if self.fs.type_name in _OBJECT_STORES:
                with self.open() as file:
                    metadata = {key.lower(): value for key, value in file.metadata().items()}
                return metadata["etag"].decode() if "etag" in metadata else None
        return None

    def exists(self) -> bool:
        return bool(self.info().type != FileType.NotFound)

    def listing(self, recursive: bool = False) -> list[FileInfo]:
        selector = FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return list(self.fs.get_file_info(selector))

    def open(self) -> Any:
        return self.fs.open_input_file(self.path)

    def mapped(self) -> Any:
        """Like `open`, but reads of a local file are not copied."""
        return pa.memory_map(self.path) if self.is_local else self.open()

    def create(self) -> Any:
        return self.fs.open_output_stream(self.path, compression=None)

    def read(self) -> bytes:
        with self.open() as file:
            return bytes(file.read())

    def write(self, data: bytes) -> None:
        """Write a small file that appears whole or not at all."""
        draft = self.parent.unique() if self.is_local else self
        with draft.create() as file:
            file.write(data)
        if self.is_local:
            draft.move(self)

    def unique(self) -> "Place":
        """A name in this folder that no other task attempt will use."""
        return self / uuid.uuid4().hex

    def make_folder(self) -> None:
        self.fs.create_dir(self.path)

    def move(self, target: "Place") -> None:
        if self.is_local or (self.info().size or 0) <= LARGEST_COPY:
            self.fs.move(self.path, target.path)
        else:
            copy_files(
                self.path, target.path, source_filesystem=self.fs, destination_filesystem=self.fs
            )
            self.remove()

    def remove(self) -> None:
        with suppress(FileNotFoundError):
            self.fs.delete_file(self.path)

    def remove_folder(self) -> None:
        with suppress(FileNotFoundError):
            self.fs.delete_dir(self.path)


Location = str | os.PathLike[str] | Place
