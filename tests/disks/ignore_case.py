"""Mounts a folder so that names match in any case but keep their own, as on a Mac's disk.

Usage: ignore_case.py FOLDER MOUNT_POINT
"""

import os
import sys

import mfusepy


class IgnoreCase(mfusepy.Operations):
    use_ns = True

    def __init__(self, folder):
        self.folder = folder

    def stored(self, path):
        """Where `path` is in the folder. A name that is not there keeps its spelling."""
        if path == "/":
            return self.folder
        if os.path.lexists(self.folder + path):
            return self.folder + path
        parent, name = os.path.split(path)
        parent = self.stored(parent)
        siblings = os.listdir(parent) if os.path.isdir(parent) else []
        spellings = [other for other in siblings if other.casefold() == name.casefold()]
        return os.path.join(parent, spellings[0] if spellings else name)

    def getattr(self, path, fh=None):
        status = os.lstat(self.stored(path))
        fields = ["st_mode", "st_ino", "st_nlink", "st_uid", "st_gid", "st_size"]
        times = ["st_atime", "st_mtime", "st_ctime"]
        attributes = {field: getattr(status, field) for field in fields}
        return attributes | {time: getattr(status, f"{time}_ns") for time in times}

    def rename(self, old, new):
        source, target = self.stored(old), self.stored(new)
        if source == target:
            target = os.path.join(os.path.dirname(target), os.path.basename(new))
        os.rename(source, target)

    def readdir(self, path, fh):
        # With no inode number, the C library would skip the entry.
        with os.scandir(self.stored(path)) as entries:
            return [(entry.name, {"st_ino": entry.inode()}, 0) for entry in entries]

    def mkdir(self, path, mode):
        os.mkdir(self.stored(path), mode)

    def rmdir(self, path):
        os.rmdir(self.stored(path))

    def symlink(self, path, target):
        os.symlink(target, self.stored(path))

    def readlink(self, path):
        return os.readlink(self.stored(path))

    def link(self, path, existing):
        os.link(self.stored(existing), self.stored(path))

    def unlink(self, path):
        os.unlink(self.stored(path))

    def chmod(self, path, mode):
        os.chmod(self.stored(path), mode)

    def utimens(self, path, times=None):
        given = {"ns": times} if times else {}
        os.utime(self.stored(path), follow_symlinks=False, **given)

    def truncate(self, path, length, fh=None):
        os.truncate(self.stored(path), length)

    def create(self, path, mode, flags=None):
        return os.open(self.stored(path), os.O_CREAT | os.O_RDWR, mode)

    def open(self, path, flags):
        return os.open(self.stored(path), flags)

    def read(self, path, size, offset, fh):
        return os.pread(fh, size, offset)

    def write(self, path, data, offset, fh):
        return os.pwrite(fh, data, offset)

    def release(self, path, fh):
        os.close(fh)


if __name__ == "__main__":
    folder, mount_point = sys.argv[1:]
    # The kernel must not remember a name, since another spelling of it may have been removed.
    uncached = {"entry_timeout": 0, "attr_timeout": 0, "negative_timeout": 0}
    mfusepy.FUSE(
        IgnoreCase(folder),
        mount_point,
        foreground=True,
        nothreads=True,
        use_ino=True,
        default_permissions=True,
        **uncached,
    )
