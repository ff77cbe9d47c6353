"""Flushing local files to disk, so that a commit survives a power failure.

An object store has made a write durable by the time that it acknowledges it.
"""

import errno
import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from minespark.runtime.places import Place

CONCURRENT_SYNC_COUNT = 32  # concurrent calls share the file system's journal commits
UNSUPPORTED_ERRORS = errno.EINVAL, errno.ENOTSUP  # from mounts that cannot sync


def sync_paths(paths: Iterable[Place]) -> None:
    """Wait until these files' data, and these directories' entries, are on disk."""
    with ThreadPoolExecutor(CONCURRENT_SYNC_COUNT) as pool:
        list(pool.map(_sync_path, [path.path for path in paths if path.is_local]))


def start_writeback(path: Place) -> None:
    """Have Linux start writing a finished file to disk, which shortens `sync_paths`."""
    if path.is_local and hasattr(os, "posix_fadvise"):
        with suppress(OSError), open(path.path, "rb", buffering=0) as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def replace_file(path: Place, data: bytes) -> None:
    """Write a small file atomically and durably."""
    if not path.is_local:
        path.write(data)
        return
    staged = path.parent.unique()
    staged.write(data)
    _sync_path(staged.path)
    staged.move(path)
    _sync_path(path.parent.path)


def _sync_path(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in UNSUPPORTED_ERRORS:
            raise
    finally:
        os.close(descriptor)
