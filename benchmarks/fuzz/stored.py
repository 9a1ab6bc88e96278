"""What is read from a fleet's store before any signature vouches for it, since a vehicle or a thief may write there."""

import contextlib
import re
import shutil
import zlib
from pathlib import Path

from benchmarks.fuzz.target import Target
from tandem.bundle.folder import digest
from tandem.core.errors import TandemError
from tandem.link import fleet
from tandem.link.rotation import Replacing
from tandem.storage.folder import FolderStore
from tandem.storage.layout import METADATA, PARTS, RENEWAL_FILE, UPDATES_FILE, status_key
from tandem.updates.expiries import Expiries
from tandem.updates.following import Follower
from tandem.updates.issuing import renew
from tandem.updates.parts import download_part, get_part, put_part
from tandem.updates.publishing import Publisher
from tandem.updates.verifying import Verifier

_FLEET, _STORE, _CART = Path("fleet"), Path("store"), Path("cart")


def release() -> Target:
    """A root, a timestamp, a snapshot or the targets, in place of the store's own of that type."""
    store = _fleet()
    renew(_FLEET, store, Replacing(authority=True))
    paths = {
        kind: max((_STORE / METADATA).glob(f"*{kind}.json")) for kind in ("root", "timestamp", "snapshot", "targets")
    }
    sound = {kind: path.read_bytes() for kind, path in paths.items()}
    signed, _ = Verifier(store, _CART, Path("first")).newest()

    def read(content: bytes) -> None:
        named = re.search(rf'"_type": ?"({"|".join(paths)})"', content.decode("latin-1"))
        paths[kind := named[1] if named else "timestamp"].write_bytes(content)
        try:
            with contextlib.suppress(TandemError):
                assert Verifier(store, _CART, Path("seen")).newest()[0] == signed
            Publisher(store, _FLEET).signed()
        finally:
            paths[kind].write_bytes(sound[kind])
            shutil.rmtree("seen", ignore_errors=True)

    return Target(read, list(sound.values()))


def vehicle_status() -> Target:
    """A vehicle's status and its request for a certificate, as `tandem fleet status` reads them."""
    store = _fleet()
    Follower(store, _CART, Path("state")).poll()
    paths = [_STORE / status_key(_CART.name, each) for each in (UPDATES_FILE, RENEWAL_FILE)]

    def read(content: bytes) -> None:
        for path in paths:
            path.write_bytes(content)
        assert Expiries.gather(_FLEET, store, [_CART.name]).describe().replace("\n", "").isprintable()

    return Target(read, [each.read_bytes() for each in paths])


def part() -> Target:
    """A bundle's part, which is either refused or the one that was asked for."""
    (store := FolderStore(_STORE)).create()
    put_part(store, sound := bytes(range(50)) * 4)
    wanted = store, digest(sound), len(sound)
    assert get_part(*wanted) == download_part(*wanted, Path("partial")) == sound

    def read(content: bytes) -> None:
        (_STORE / PARTS / digest(sound)).write_bytes(content)
        Path("partial").write_bytes(content[: len(content) // 2])
        with contextlib.suppress(ValueError):
            assert download_part(*wanted, Path("partial")) == sound
        with contextlib.suppress(ValueError):
            assert get_part(*wanted) == sound

    return Target(read, [zlib.compress(sound, level) for level in (0, 9)])


def _fleet() -> FolderStore:
    fleet.init(_FLEET)
    shutil.copytree(fleet.enrol(_FLEET, _CART.name), _CART)
    (store := FolderStore(_STORE)).create()
    Publisher(store, _FLEET).announce_renewal()
    return store


TARGETS = [release, vehicle_status, part]
