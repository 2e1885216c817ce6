import os
import threading

from legato.runtime.files import changed_ns, once_free


def test_a_file_is_replaced_once_its_reader_has_let_go(tmp_path):
    (old := tmp_path / "old").write_bytes(b"old")
    (new := tmp_path / "new").write_bytes(b"new")
    closing = threading.Timer(0.05, old.open("rb").close)
    closing.start()
    once_free(lambda: new.replace(old))
    closing.join()
    assert old.read_bytes() == b"new"


def test_a_file_that_is_written_over_in_place_has_changed(tmp_path):
    (file := tmp_path / "file").write_bytes(b"old")
    os.utime(file, (1, 1))
    before = changed_ns(file.stat())
    threading.Event().wait(0.05)  # A file's clock is coarse.
    file.write_bytes(b"new")
    assert changed_ns(file.stat()) > before
