"""Keeping two runs from one output, with locks that do not outlive a dead run for long."""

import time
from contextlib import suppress
from threading import Event, Thread

from filelock import FileLock, Timeout

from minespark.runtime.places import Place

RENEW_SECONDS = 3
LEASE_SECONDS = 20


class LocalClaim:
    """The system's own lock, which dies with its process."""

    def __init__(self, folder: Place) -> None:
        self._lock = FileLock((folder / "lock").path, timeout=0)

    def acquire(self) -> bool:
        with suppress(Timeout):
            self._lock.acquire()
        return self.held()

    def held(self) -> bool:
        return self._lock.is_locked

    def release(self) -> None:
        self._lock.release()


class Lease:
    """A claim on a store without locks. It needs only that a listing shows every finished write.

    A run writes a file of its own and then looks for others, so of two runs at least one sees the
    other. A file that is being renewed belongs to a live run. One that has not been for
    `LEASE_SECONDS`, by the store's clock, belongs to a dead one and is deleted.
    """

    def __init__(self, folder: Place) -> None:
        self._own = (folder / "claims").unique()
        self._released = Event()
        self._renewer = Thread(target=self._renew, daemon=True)

    def _rivals(self) -> tuple[dict[str, float], float]:
        """When each other claim was last renewed, and the time now."""
        self._own.write(b"")
        times = {info.path: info.mtime_ns / 1e9 for info in self._own.parent.listing()}
        return times, times.pop(self._own.path, 0)

    def acquire(self) -> bool:
        self._own.parent.make_folder()
        rivals, now = self._rivals()
        first = rivals
        while any(now - renewed < LEASE_SECONDS for renewed in rivals.values()):
            time.sleep(1)
            rivals, now = self._rivals()
            if rivals.items() - first.items():
                return False
        for path in rivals:
            self._own.at(path).remove()
        self._renewer.start()
        return True

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(OSError):  # the next try may succeed, and `held` has the last word
                if self.held():
                    self._own.write(b"")

    def held(self) -> bool:
        """False if this run stalled for so long that another took its place."""
        return self._own.exists()

    def release(self) -> None:
        self._released.set()
        if self._renewer.is_alive():
            self._renewer.join()
        self._own.remove()


def claim_of(folder: Place) -> LocalClaim | Lease:
    return LocalClaim(folder) if folder.is_local else Lease(folder)
