import os
import stat

import pytest

from mipbss.files import atomic_path

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes and pipes")


def test_a_private_file_stays_private(tmp_path):
    file = tmp_path / "private.csv"
    file.touch(mode=0o600)
    with atomic_path(file) as scratch:
        scratch.write_text("new")
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == ("new", 0o600)


def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(ValueError, match="device or a pipe"), atomic_path(pipe) as scratch:
        scratch.touch()
    assert pipe.is_fifo()
