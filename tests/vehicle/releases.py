"""A fleet with a store, and the bundles released to it."""

from tandem.link import fleet
from tandem.runtime.model import Model
from tandem.storage.opening import open_store
from tandem.updates.following import Follower
from tandem.updates.publishing import Publisher


class Releases:
    def __init__(self, folder):
        self.home, self.url, self.state = folder / "fleet", str(folder / "store"), folder / "state"
        (folder / "store").mkdir()
        self.edge, self.cart = fleet.init(self.home), fleet.enrol(self.home, "cart")
        self.publisher = Publisher(open_store(self.url), self.home)
        self.follower = Follower(open_store(self.url), self.cart, self.state)

    def promote(self, bundle, vehicles=None):
        self.publisher.publish(bundle, {})
        self.publisher.promote(bundle.id, vehicles)
        return bundle.id

    def install(self, bundle):
        self.promote(bundle)
        self.follower.poll()
        return bundle.id


def goes_wrong_here(monkeypatch, bundle_id):
    """As if this device's runtime computed one bundle wrongly."""
    graph = Model.graph
    monkeypatch.setattr(
        Model,
        "graph",
        lambda model, name: (lambda x: -graph(model, name)(x)) if model.bundle.id == bundle_id else graph(model, name),
    )
