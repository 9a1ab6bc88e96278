import itertools
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tandem.bundle.folder import Bundle
from tandem.core.errors import BundleError, InputError
from tandem.storage.folder import FolderStore
from tandem.storage.store import StoreError
from tandem.updates.publishing import Publisher
from tests.updates.fleets import STORED, Fleet, variant

DAY_S = 86400


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def newcomer(fleet, store=None, **options):
    """A publisher on a machine that has never seen the store."""
    folder = fleet.home / f"cloud-{time.monotonic_ns()}"
    shutil.copytree(fleet.folder / "cloud", folder, ignore=shutil.ignore_patterns("journal"))
    return Publisher(store or fleet.store, folder, **options)


class Interrupted(FolderStore):
    """Calls `act` just before its write number `at`."""

    def __init__(self, folder, at, act):
        super().__init__(folder)
        self.left, self.act = at, act

    def put(self, key, content, pace=None):
        self.left -= 1
        if self.left == -1:
            self.act()
        super().put(key, content)


def test_a_candidate_comes_back_whole_with_its_id_and_reaches_no_vehicle(fleet):
    bundle = Bundle.open(STORED, weights=True)
    fleet.cloud.publish(bundle, {"window": 3})
    before = snapshot(fleet.releases)
    fleet.cloud.publish(bundle, {"window": 4})
    assert snapshot(fleet.releases) == before
    assert [(each.id, each.note) for each in fleet.person.published()] == [("1c729b139d16aeba", {"window": 3})]
    assert fleet.person.fetch("1c72") == bundle and bundle.manifest.weights in bundle.parts
    assert fleet.person.current() is None and fleet.vehicle().step() is None


def test_a_trial_reaches_some_vehicles_and_a_rollback_undoes_one_promotion_at_a_time(fleet):
    cart, bus = fleet.vehicle("cart"), fleet.vehicle("bus")
    first, second, trial = fleet.release(1), fleet.release(2), fleet.release(3, ["cart"])
    assert (cart.step(), bus.step(), fleet.cloud.current()) == (trial, second, second)
    assert fleet.person.rollback() == [trial]
    assert (cart.step(), bus.step()) == (second, second)
    assert fleet.person.rollback(["bus"]) == [second]
    assert (cart.step(), bus.step()) == (second, first)
    assert [each.rolled_back for each in fleet.cloud.published()] == [False, True, True]
    fleet.person.promote(trial)
    assert (cart.step(), bus.step()) == (trial, trial)


def test_vehicles_leave_a_revoked_bundle_and_it_is_never_promoted_again(fleet):
    cart, good, bad = fleet.vehicle(), fleet.release(1), fleet.release(2)
    assert cart.step() == bad
    fleet.person.revoke_bundle(bad)
    assert cart.step() == good
    assert bad not in [each.bundle.id for each in cart.installed.startup()]
    with pytest.raises(InputError, match="never promoted again"):
        fleet.release(2)


def test_nothing_promoted_is_nothing_to_roll_back(fleet):
    fleet.cloud.publish(variant(1), {})
    with pytest.raises(InputError, match="nothing to roll back"):
        fleet.person.rollback()


@pytest.mark.parametrize("work", ["publish", "renew"])
def test_a_promotion_between_any_two_of_the_clouds_writes_loses_nothing(tmp_path, work):
    for at in itertools.count():
        fleet = Fleet(tmp_path / str(at))
        cart, old, new, candidate = fleet.vehicle(), fleet.release(1), variant(2), variant(3)
        fleet.cloud.publish(new, {})

        def promote(fleet=fleet, cart=cart, new=new):
            fleet.person.promote(new.id)
            cart.step()

        store = Interrupted(fleet.home / "store", at, promote)
        cloud = newcomer(fleet, store, wall_clock=lambda: time.time() + DAY_S)
        cloud.publish(candidate, {}) if work == "publish" else cloud.refresh()
        if store.left >= 0:
            break
        assert cart.step() == fleet.vehicle("bus").step() == new.id
        assert {each.id for each in fleet.person.published()} == {old, new.id, *[candidate.id] * (work == "publish")}
    assert at >= 4


def test_many_publishers_at_once_lose_no_decision(fleet):
    names = [f"cart{number}" for number in range(12)]
    bundle_id, edge = fleet.release(1), fleet.edge()
    publishers = [newcomer(fleet) for _ in names]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda each, name: each.revoke_vehicles([name]), publishers, names))
    edge.follower.poll()
    assert edge.installed.revoked_vehicles() == set(names)
    assert fleet.vehicle().step() == bundle_id


@pytest.mark.parametrize("at", range(5))
def test_a_publisher_that_dies_half_way_leaves_a_store_that_works(fleet, at):
    def die():
        raise StoreError("killed")

    cart, old, new = fleet.vehicle(), fleet.release(1), variant(2)
    fleet.cloud.publish(new, {})
    with pytest.raises(StoreError):
        newcomer(fleet, Interrupted(fleet.home / "store", at, die)).promote(new.id)
    assert cart.step() == old
    fleet.cloud.refresh()
    assert cart.step() == (new.id if at else old)


def test_changed_metadata_is_replaced_and_never_signed(fleet):
    good, evil = fleet.release(1), variant(2)
    fleet.cloud.publish(evil, {})
    before = snapshot(fleet.releases)
    newest = max(fleet.releases.glob("metadata/*.release.json"))
    newest.write_text(newest.read_text().replace(good, evil.id))
    (fleet.releases / "metadata/timestamp.json").write_text("{}")
    newcomer(fleet).refresh()
    assert snapshot(fleet.releases) == before


@pytest.mark.parametrize(
    ("tamper", "cause"),
    [
        (lambda paths: paths[1].write_bytes(paths[1].read_bytes().replace(b"promote", b"revoke")), "didn't sign"),
        (lambda paths: shutil.copy(paths[1], paths[1].with_name("00000009-0123456789abcdef")), "didn't sign"),
        (lambda paths: paths[1].unlink(), "were deleted"),
        (lambda paths: paths[-1].unlink(), "were deleted"),
    ],
)
def test_nothing_is_signed_over_a_journal_that_was_tampered_with(fleet, tamper, cause):
    fleet.release(1), fleet.release(2)
    tamper(sorted(fleet.releases.glob("journal/*")))
    before = snapshot(fleet.releases)
    with pytest.raises(BundleError, match=cause):
        newcomer(fleet, wall_clock=lambda: time.time() + DAY_S).refresh()
    assert snapshot(fleet.releases) == before


def test_a_store_that_was_set_back_gets_its_decisions_again(fleet):
    good, bad = fleet.release(1), fleet.release(2)
    shutil.copytree(fleet.releases, fleet.home / "copy")
    fleet.person.revoke_bundle(bad)
    fleet.cloud.refresh()
    shutil.rmtree(fleet.releases)
    with pytest.raises(BundleError, match="lost all"):
        fleet.cloud.refresh()
    shutil.copytree(fleet.home / "copy", fleet.releases)
    Publisher(fleet.store, fleet.folder / "cloud").refresh()
    assert fleet.vehicle().step() == newcomer(fleet).current() == good


def test_another_fleets_store_is_left_alone(fleet, tmp_path):
    fleet.release(1)
    before = snapshot(fleet.releases)
    with pytest.raises(BundleError, match="another fleet's"):
        Publisher(fleet.store, Fleet(tmp_path / "other").folder).publish(variant(2), {})
    assert snapshot(fleet.releases) == before


def test_a_damaged_part_is_not_promoted_until_its_bundle_is_published_again(fleet):
    fleet.cloud.publish(bundle := variant(1), {})
    for path in fleet.releases.glob("parts/*"):
        path.write_bytes(b"rubbish")
    with pytest.raises(BundleError, match="not as it was signed"):
        fleet.person.promote(bundle.id)
    assert fleet.release(bundle) == fleet.vehicle().step()


def test_metadata_does_not_grow_with_days_or_releases(fleet):
    sizes, now_s = [], time.time()
    cloud = newcomer(fleet, wall_clock=lambda: now_s)
    for number in range(8):
        cloud.publish(bundle := variant(number), {})
        cloud.promote(bundle.id)
        for _ in range(2):
            now_s += DAY_S
            cloud.refresh()
        sizes.append(sum(map(len, snapshot(fleet.releases / "metadata").values())))
    assert sizes[-1] < sizes[5] + 100
