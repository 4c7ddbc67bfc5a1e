"""A kernel runs whatever the state of its cache, and repairs the cache if it can."""

import errno

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from engine.core.kernels import kernel
from tests.support.driver import run_command


def add_one(value):
    return value + 1


def call_new_kernel(value=41):
    """Return the result, and whether the code came from the cache."""
    function = kernel(add_one)
    return function(value), bool(function._dispatcher.stats.cache_hits)


def modify_object_code(content):
    index = content.index(b"\x7fELF" if b"\x7fELF" in content else b"\xcf\xfa\xed\xfe") + 4
    return content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :]


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert call_new_kernel() == (42, False)
    return tmp_path


@pytest.mark.parametrize(
    ("pattern", "corrupt"),
    [
        ("*.nbi", lambda _: b""),
        ("*.nbi", lambda content: content[:-20]),
        ("*.nbc", lambda _: b""),
        ("*.nbc", lambda content: bytes(len(content))),
        ("*.nbc", modify_object_code),
    ],
)
def test_corrupt_file_is_recompiled_and_replaced(cache_directory, pattern, corrupt):
    (path,) = cache_directory.rglob(pattern)
    path.write_bytes(corrupt(path.read_bytes()))
    assert [call_new_kernel(), call_new_kernel()] == [(42, False), (42, True)]


def test_code_of_another_signature_is_not_loaded(cache_directory):
    call_new_kernel(0.5)
    integer_file, float_file = sorted(cache_directory.rglob("*.nbc"))
    float_file.write_bytes(integer_file.read_bytes())
    assert call_new_kernel(0.5) == (1.5, False)


def test_index_that_cannot_be_read_or_replaced_is_ignored(cache_directory):
    (path,) = cache_directory.rglob("*.nbi")
    path.unlink()
    path.mkdir()
    assert call_new_kernel() == (42, False)


def test_full_disk_is_ignored(monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", raise_disk_full)
    assert call_new_kernel(0.5) == (1.5, False)


def test_eof_error_is_not_reported_as_an_interrupt(monkeypatch):
    def raise_eof_error(*_):
        raise EOFError("Ran out of input")

    monkeypatch.setattr("msmtui.cli.view_request.print_view", raise_eof_error)
    result = run_command("explore", "demo:toy", "--json")
    assert result.status == 2
    assert result.stderr == "msmtui: A file ended unexpectedly (Ran out of input). It may be truncated.\n"
