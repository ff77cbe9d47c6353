"""The permissions of local directories, which hold users' text. Object stores have none."""

import os
import shutil
import stat
from contextlib import suppress

from minespark.runtime.places import Place

GROUP_WORKSPACE = stat.S_ISGID | stat.S_IWGRP


def make_private_directory(directory: Place, final_directory: Place | None = None) -> None:
    """Create `directory`, or restrict an existing one, for its owner alone.

    The exception is a parent that is setgid and group-writable, which is how executors that run as
    another user share storage. The group then keeps its access, unless `final_directory`, where the
    files will end up, exists and denies it.
    """
    directory.make_folder()
    if not directory.is_local:
        return
    mode, allowed = os.stat(directory.path).st_mode, stat.S_IRWXU | stat.S_ISGID
    if os.stat(directory.parent.path).st_mode & GROUP_WORKSPACE == GROUP_WORKSPACE:
        is_replacing = final_directory and final_directory.exists()
        reference = final_directory if is_replacing else None
        allowed |= os.stat((reference or directory).path).st_mode & stat.S_IRWXG
    with suppress(PermissionError):  # mounts such as CIFS fix the modes
        os.chmod(directory.path, mode & allowed)


def copy_permissions(source: Place, target: Place) -> None:
    """Give a local directory the owner, group, mode and ACLs of the one that it will replace."""
    status = os.stat(source.path)
    for user_id, group_id in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(PermissionError):
            os.chown(target.path, user_id, group_id)
    with suppress(PermissionError):
        shutil.copystat(source.path, target.path)
        os.utime(target.path)
