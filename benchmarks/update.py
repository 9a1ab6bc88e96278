"""Counts the bytes that a vehicle moves to go from one bundle to the next, and those of a poll that finds nothing.

    python -m benchmarks.update BUNDLE DATA

The next bundle is a routine update, and the store is MinIO. The counts are of objects' bytes, both ways, and of what
the kernel saw on loopback, with HTTP and TCP. So nothing else should use loopback meanwhile.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks import learning
from benchmarks.markdown import print_table
from tandem.bundle.folder import Bundle
from tandem.link import fleet
from tandem.runtime.model import Model
from tandem.storage.opening import open_store
from tandem.storage.store import Store
from tandem.training.retrain_settings import RetrainSettings
from tandem.training.retraining import retrain
from tandem.updates.following import Follower
from tandem.updates.installed import Installed
from tandem.updates.publishing import Publisher
from tests.storage.server import S3Server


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


def routine_update(parent: Bundle, data: Path) -> Bundle:
    """The parent with exits that have learnt a little more of one drive."""
    examples = learning.learnable(learning.Options(data=data, tune=False, quick=False), "kitti_0000")
    window = [*examples[:-30], *learning.validating(examples[-20:])]
    settings = RetrainSettings(whole_updates="never", steps=20)
    return retrain(parent, parent.manifest.task, window, [], settings, "model-labelled", 0)


def main() -> None:
    """Prints a table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parent", type=Path)
    parser.add_argument("data", type=Path)
    options = parser.parse_args()
    parent = Bundle.open(options.parent, weights=True)
    child = routine_update(parent, options.data)
    with tempfile.TemporaryDirectory() as scratch, S3Server(Path(scratch)) as server:
        home = Path(scratch)
        fleet.init(home / "fleet")
        os.environ.update(server.environment)
        server.client.create_bucket(Bucket="updates")
        store = open_store(f"{server.endpoint}/updates/fleet")
        publisher, link = Publisher(store, home / "fleet"), Counting(store)

        def vehicle(name: str, started_with: Path | None) -> Callable[[Bundle], list[str]]:
            credentials = fleet.enrol(home / "fleet", name)
            follower, installed = Follower(link, credentials, home), Installed(credentials, home, started_with)
            running = parent.id if started_with else None

            def poll(expected: Bundle) -> list[str]:
                nonlocal running
                link.requests, link.bytes, before = 0, 0, loopback_bytes()
                follower.poll()
                if update := installed.wanted(running):
                    update.check(Model(update.bundle, threads=1))
                    installed.report_running(running := update.bundle.id)
                    follower.poll()  # which tells the store
                assert running == expected.id
                return [f"{each:,}" for each in (link.requests, link.bytes, loopback_bytes() - before)]

            return poll

        def release(bundle: Bundle) -> None:
            publisher.publish(bundle, {})
            publisher.promote(bundle.id)

        empty, equipped = vehicle("empty", None), vehicle("equipped", options.parent)
        release(parent)
        rows = [["The parent, to a vehicle with no bundle", *empty(parent)]]
        release(child)
        rows.append(["The child, after the parent", *empty(child)])
        rows.append(["The child, to a vehicle started with the parent", *equipped(child)])
        rows.append(["A poll that finds nothing", *empty(child)])
        publisher.rollback()
        rows.append(["A rollback", *empty(parent)])
    print_table(["What", "Requests", "Bytes of objects", "Bytes on loopback"], rows)
    changed = child.manifest.vehicle_parts() - parent.manifest.parts()
    print(f"The child has {len(changed)} new parts, of {sum(len(child.parts[each]) for each in changed):,} bytes.")


if __name__ == "__main__":
    main()
