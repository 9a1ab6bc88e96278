"""What every store does alike."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tandem.storage.opening import open_store
from tandem.storage.store import BLOCK_BYTES, MissingError, StoreError


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    return open_store(str(tmp_path) if request.param == "folder" else request.getfixturevalue("s3_url"))


def keys(store, prefix):
    return [entry.key for entry in store.entries(prefix)]


def test_an_object_is_replaced_and_read_whole_or_in_part(store):
    store.put("a/b", b"old")
    store.put("a/b", b"0123456789")
    store.put("a/empty", b"")
    stretches = [(0, None), (3, None), (3, 2), (8, 5), (10, None), (99, 1), (2, 0)]
    assert [store.get("a/b", *each) for each in stretches] == [b"0123456789", b"3456789", b"34", b"89", b"", b"", b""]
    assert store.get("a/empty") == store.get("a/empty", 0, 5) == b""


def test_what_is_missing_is_told_from_a_fault(store):
    store.put("a/b", b"x")
    for key in ("a/c", "z/z"):
        with pytest.raises(MissingError):
            store.get(key)
    assert keys(store, "z/") == []
    store.delete(["a/c"])


def test_a_listing_has_sizes_and_times_in_the_order_of_the_keys(store):
    names = ["p/a b+é%20&<.x", "p/a-1/x", "p/a.1", "p/a/x", "p/b"]
    for name in [*reversed(names), "p2/other"]:
        store.put(name, name.encode())
    entries = list(store.entries("p/"))
    assert [(each.key, each.size) for each in entries] == [(name, len(name.encode())) for name in names]
    assert all(abs(each.stored_s - time.time()) < 600 for each in entries)


def test_more_objects_than_a_page_are_listed_and_deleted(store):
    names = [f"many/{number:04}" for number in range(1050)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: store.put(name, b"x"), names))
    assert keys(store, "many/") == names
    store.delete(name for name in names[990:1010])
    assert keys(store, "many/") == names[:990] + names[1010:]


@pytest.mark.parametrize("key", ["../out", "a//b", "/a", "a/.b", "a\0"])
def test_a_key_cannot_leave_the_store(store, key):
    with pytest.raises(StoreError, match="key"):
        store.put(key, b"x")


def test_a_pace_sees_each_block_once_and_can_break_off_leaving_nothing(store):
    blocks, content = [], bytes(range(256)) * 200
    store.put("a/b", content, blocks.append)
    assert (sum(blocks), max(blocks), store.get("a/b")) == (len(content), BLOCK_BYTES, content)

    def tire(count):
        blocks.append(count)
        if sum(blocks) > 1.5 * len(content):
            raise StoreError("enough")

    with pytest.raises(StoreError, match=r"^enough$"):
        store.put("a/c", content, tire)
    assert keys(store, "a/") == ["a/b"]
