"""Writing files so that a failure never leaves half of one."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path with the same file name, and move it to `path` on success."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise ValueError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.is_dir():
        raise ValueError(f"Cannot write {path}: it is a folder.")
    if target.exists() and not target.is_file():
        raise ValueError(f"Cannot write {path}: it is a device or a pipe, not a file.")
    with TemporaryDirectory(dir=target.parent, prefix=".mipbss-") as folder:
        scratch = Path(folder, target.name)
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
