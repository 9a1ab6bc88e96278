"""Counts the bytes that a vehicle moves to go from one bundle to the next, and those of a poll that finds nothing.

    python benchmarks/update.py PARENT_BUNDLE CHILD_BUNDLE [--store URL]

The counts are of objects' bytes, both ways. With an S3 server on loopback as the store, it also gives what the kernel
counted on that interface, with HTTP and TCP; run it in a network namespace of its own, so that nothing else is counted.
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

from tandem.bundle.folder import Bundle
from tandem.link import fleet
from tandem.runtime.model import Model
from tandem.storage.opening import open_store
from tandem.storage.store import Store
from tandem.updates.following import Follower
from tandem.updates.installed import Installed
from tandem.updates.publishing import Publisher


class Counting:
    """A store that counts the requests and the bytes that pass."""

    def __init__(self, store: Store) -> None:
        self.url, self.entries, self.delete = store.url, store.entries, store.delete
        self._store = store
        self.requests = self.bytes = 0

    def put(self, key: str, content: bytes) -> None:
        """Stores an object."""
        self.requests += 1
        self.bytes += len(content)
        self._store.put(key, content)

    def get(self, key: str, start: int = 0, count: int | None = None) -> bytes:
        """Reads an object."""
        self.requests += 1
        self.bytes += len(content := self._store.get(key, start, count))
        return content


def loopback_bytes() -> int:
    """What the kernel has counted on the loopback interface."""
    return next(int(line.split()[1]) for line in Path("/proc/net/dev").read_text().splitlines() if "lo:" in line)


def main() -> None:
    """Prints a table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parent", type=Path)
    parser.add_argument("child", type=Path)
    parser.add_argument("--store", help="An empty store. By default, a temporary folder.")
    options = parser.parse_args()
    parent, child = Bundle.open(options.parent), Bundle.open(options.child)
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        fleet.init(home / "fleet")
        store = open_store(options.store or tempfile.mkdtemp(dir=home))
        publisher, link = Publisher(store, home / "fleet"), Counting(store)

        def vehicle(name: str, started_with: Path | None) -> Callable[[str, Bundle], None]:
            credentials = fleet.enrol(home / "fleet", name)
            follower, installed = Follower(link, credentials, home), Installed(credentials, home, started_with)
            running = parent.id if started_with else None

            def row(title: str, expected: Bundle) -> None:
                nonlocal running
                link.requests, link.bytes, before = 0, 0, loopback_bytes()
                follower.poll()
                if update := installed.wanted(running):
                    update.check(Model(update.bundle, threads=1))
                    installed.report_running(running := update.bundle.id)
                    follower.poll()  # which tells the store
                assert running == expected.id
                on_wire = f"{loopback_bytes() - before:,}" if store.url.startswith("http") else ""
                print(f"| {title} | {link.requests} | {link.bytes:,} | {on_wire} |")

            return row

        def release(bundle: Bundle) -> None:
            publisher.publish(bundle, {})
            publisher.promote(bundle.id)

        print("| What | Requests | Bytes of objects | Bytes on loopback |\n|---|---|---|---|")
        empty, equipped = vehicle("empty", None), vehicle("equipped", options.parent)
        release(parent)
        empty("The parent, to a vehicle with no bundle", parent)
        release(child)
        empty("The child, after the parent", child)
        equipped("The child, to a vehicle started with the parent", child)
        empty("A poll that finds nothing", child)
        publisher.rollback()
        empty("A rollback", parent)
    changed = child.manifest.vehicle_parts() - parent.manifest.parts()
    print(f"\nThe child has {len(changed)} new parts, of {sum(len(child.parts[each]) for each in changed):,} bytes.")


if __name__ == "__main__":
    main()
