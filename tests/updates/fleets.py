"""A fleet around a folder store, with small bundles that really run."""

import json
from pathlib import Path

from tandem.bundle.folder import Bundle, digest
from tandem.link import fleet
from tandem.storage.folder import FolderStore
from tandem.storage.store import StoreError
from tandem.updates.following import Follower
from tandem.updates.installed import Installed
from tandem.updates.policies import PolicyPublisher
from tandem.updates.publishing import Publisher
from tandem.updates.release import SignedPolicy
from tandem.updates.state import State
from tandem.updates.status import read_statuses

STORED = Path(__file__).parents[1] / "bundle" / "format1"


def variant(number):
    """The stored classifier with a profile of its own, so that each variant has one new part."""
    bundle = Bundle.open(STORED, weights=True)
    profile = json.dumps({**bundle.profile.model_dump(), "device": f"device {number}"}).encode()
    return bundle.changed([profile], profile=digest(profile))


class Link(FolderStore):
    """Notes what is read and written, and breaks once `left` more reads have passed."""

    def __init__(self, folder):
        super().__init__(folder)
        self.read, self.bytes, self.left = [], 0, None

    def get(self, key, start=0, count=None):
        if self.left is not None and (left := self.left) <= 0:
            raise StoreError("The link broke.")
        if self.left is not None:
            self.left = left - 1
        content = super().get(key, start, count)
        self.read.append((key, start))
        self.bytes += len(content)
        return content

    def put(self, key, content, pace=None):
        self.bytes += len(content)
        super().put(key, content)

    def parts(self):
        return {key.rpartition("/")[2] for key, _ in self.read if "/parts/" in key}

    def reset(self):
        self.read, self.bytes = [], 0


class Member:
    """A vehicle's or an edge's two processes."""

    def __init__(self, home, credentials, started_with=None):
        self.home, self.credentials, self.started_with = home, credentials, started_with
        self.link = Link(home / "store")
        self.restart()

    def restart(self):
        self.follower = Follower(self.link, self.credentials, self.home / "state")
        self.installed = Installed(self.credentials, self.home / "state", self.started_with)
        self.running = Bundle.open(self.started_with).id if self.started_with else None

    def step(self):
        """Polls, takes what is offered, and returns the id of the bundle that then runs."""
        self.follower.poll()
        if update := self.installed.wanted(self.running):
            self.running = update.bundle.id
            self.installed.report_running(self.running)
            self.follower.poll()
        return self.running

    def status(self):
        return read_statuses(FolderStore(self.home / "store"))[self.credentials.name].status

    def files(self):
        return list(self.home.glob(f"state/updates/*-{self.credentials.name}*/parts/*"))


class Fleet:
    def __init__(self, home):
        self.home, self.folder, self.releases = home, home / "fleet", home / "store" / "releases"
        fleet.init(self.folder)
        self.store = FolderStore(home / "store")
        self.store.create()
        self.person, self.cloud = Publisher(self.store, self.folder), Publisher(self.store, self.folder / "cloud")

    def vehicle(self, name="cart", started_with=None):
        return Member(self.home, fleet.enrol(self.folder, name), started_with)

    def edge(self):
        return Member(self.home, self.folder / "edge")

    def release(self, bundle, vehicles=None):
        bundle = variant(bundle) if isinstance(bundle, int) else bundle
        self.cloud.publish(bundle, {})
        self.person.promote(bundle.id, vehicles)
        return bundle.id

    def edge_signer(self, state="state", **options):
        return PolicyPublisher(self.store, State(self.folder / "edge", self.home / state), **options)


def policy_record(number, content='{"edge_gain": 5}'):
    fields = {"edge": "a", "vehicles": 3, "served_s": 0, "trained_s": 0, "reward": 0.6, "auto_reward": 0.5}
    return SignedPolicy(number=number, content=content, bundle="0" * 16, **fields)
