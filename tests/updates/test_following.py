import shutil
import subprocess
import sys
import time
import zlib

import pytest

from tandem.bundle.folder import Bundle, digest
from tandem.core.errors import BundleError, TandemError
from tandem.link import fleet as authority
from tandem.runtime.model import Model
from tandem.storage.opening import open_store
from tandem.storage.store import StoreError
from tandem.updates.following import Follower
from tandem.updates.installed import MAX_TRIES, Installed
from tandem.updates.publishing import Publisher
from tandem.updates.status import read_statuses
from tests.updates.fleets import STORED, Fleet, variant


def test_a_vehicle_fetches_only_the_parts_that_it_runs_and_lacks(fleet):
    cart, first, second = fleet.vehicle(), variant(1), variant(2)
    assert fleet.release(first) == cart.step()
    assert cart.link.parts() & set(first.parts) == first.manifest.vehicle_parts() < first.manifest.parts()
    cart.link.reset()
    assert fleet.release(second) == cart.step()
    assert cart.link.parts() & set(second.parts) == {second.manifest.profile}
    cart.link.reset()
    fleet.person.rollback()
    assert cart.step() == first.id and not cart.link.parts()
    cart.link.reset()
    cart.step()
    assert len(cart.link.read) == 1 and cart.link.bytes < 500


def test_a_vehicle_takes_parts_from_its_own_bundle_and_returns_to_it(fleet):
    cart, bundle = fleet.vehicle(started_with=STORED), variant(1)
    own = cart.step()
    assert fleet.release(bundle) == cart.step() != own
    assert cart.link.parts() & set(bundle.parts) == {bundle.manifest.profile}
    fleet.person.rollback()
    assert cart.step() == own and not list(cart.installed.startup())


def test_a_vehicle_with_nothing_to_return_to_keeps_its_model(fleet):
    cart, only = fleet.vehicle(), fleet.release(1)
    cart.step()
    fleet.person.revoke_bundle(only)
    assert cart.step() == only


def test_a_download_that_keeps_breaking_reads_no_range_twice(fleet, bundle_path):
    cart, bundle_id = fleet.vehicle(), fleet.release(Bundle.open(bundle_path))
    for breaks in range(100):  # noqa: B007
        cart.restart()
        cart.link.left = 7
        try:
            cart.follower.poll()
            break
        except StoreError:
            assert cart.installed.wanted(None) is None
    ranges = [each for each in cart.link.read if "/parts/" in each[0]]
    assert breaks > 3 and len(ranges) == len(set(ranges))
    update = cart.installed.wanted(None)
    update.check(Model(update.bundle, threads=1))
    assert update.bundle.id == bundle_id and not [each for each in cart.files() if each.suffix]


@pytest.mark.parametrize("forged", [zlib.compress(b"other"), b"", b"rubbish", zlib.compress(bytes(50 << 20))], ids=len)
def test_a_tampered_part_is_refused_and_reported_and_not_fetched_again(fleet, forged):
    cart, old, new = fleet.vehicle(), fleet.release(1), variant(2)
    cart.step()
    fleet.release(new)
    (fleet.releases / "parts" / new.manifest.profile).write_bytes(forged)
    with pytest.raises(BundleError, match="not as it was signed"):
        cart.step()
    assert "not as it was signed" in cart.status().refused[new.id]
    cart.restart(), cart.link.reset()
    assert cart.step() == old and not cart.link.parts()
    assert fleet.release(new) == cart.step() and not cart.status().refused


@pytest.mark.parametrize("name", ["*.release.json", "*.targets.json", "*.snapshot.json", "timestamp.json"])
def test_tampered_metadata_is_refused(fleet, name):
    cart, old = fleet.vehicle(), fleet.release(1)
    cart.step()
    fleet.release(2)
    path = max(fleet.releases.glob(f"metadata/{name}"))
    path.write_text(path.read_text().replace('"expires":"20', '"expires":"21').replace('"number":4', '"number":5'))
    with pytest.raises(BundleError, match="not as this fleet signed it"):
        cart.step()
    assert cart.installed.wanted(old) is None and "not as this fleet signed it" in cart.status().problem


@pytest.mark.parametrize("power_cut", [False, True])
def test_an_older_release_is_refused_even_after_a_restart(fleet, power_cut):
    cart, _ = fleet.vehicle(), fleet.release(1)
    shutil.copytree(fleet.releases, fleet.home / "copy")
    new = fleet.release(2)
    cart.step()
    shutil.copytree(fleet.home / "copy", fleet.releases, dirs_exist_ok=True)
    for path in fleet.home.glob("state/updates/*/metadata/[ts]*.json") if power_cut else ():
        path.write_bytes(b"")
    cart.restart()
    with pytest.raises(BundleError, match="older"):
        cart.step()
    assert next(cart.installed.startup()).bundle.id == new


def test_expired_metadata_stops_updates_but_not_the_model_until_it_is_renewed(fleet):
    cart, old, new = fleet.vehicle(), fleet.release(1), variant(2)
    cart.step()
    long_ago = Publisher(fleet.store, fleet.folder, lambda: time.time() - 31 * 86400)
    long_ago.publish(new, {}), long_ago.promote(new.id)
    cart.restart()
    with pytest.raises(BundleError, match="expired"):
        cart.step()
    assert [each.bundle.id for each in cart.installed.startup()] == [old]
    fleet.cloud.refresh()
    assert cart.step() == new.id


def test_a_bundle_that_failed_here_is_offered_again_only_when_promoted_again(fleet):
    cart, old = fleet.vehicle(), fleet.release(1)
    cart.step()
    new = fleet.release(2)
    cart.follower.poll()
    cart.installed.report_refused(cart.installed.wanted(old).bundle.id, "It gives NaN.")
    cart.restart()
    fleet.cloud.publish(variant(3), {})
    assert cart.step() == old and cart.status().refused == {new: "It gives NaN."}
    fleet.person.promote(new)
    assert cart.step() == new


def test_a_bundle_that_keeps_killing_the_process_is_given_up(fleet):
    cart, old = fleet.vehicle(), fleet.release(1)
    cart.step()
    new, tried = fleet.release(2), []
    cart.follower.poll()
    for _ in range(MAX_TRIES + 1):
        cart.restart()
        tried.append(next(cart.installed.startup()).bundle.id)
    assert tried == [new] * MAX_TRIES + [old]


def test_a_part_that_rots_on_the_disk_is_fetched_again(fleet):
    cart, bundle = fleet.vehicle(), variant(1)
    fleet.release(bundle), cart.step()
    next(each for each in cart.files() if each.name == bundle.manifest.profile).write_bytes(b"rot")
    cart.restart()
    assert not list(cart.installed.startup())
    assert cart.step() == bundle.id


def test_old_parts_go_but_an_edge_keeps_what_a_lagging_vehicle_runs(fleet):
    cart, parked, edge, counts = fleet.vehicle("cart"), fleet.vehicle("parked"), fleet.edge(), []
    ids = [fleet.release(0)]
    parked.step(), edge.follower.poll()
    for number in range(1, 8):
        ids.append(fleet.release(number))
        cart.step(), edge.follower.poll()
        counts.append((len(cart.files()), len(edge.files())))
    assert counts[-1] == counts[-3]
    assert [each.bundle.id for each in cart.installed.startup()] == ids[:-4:-1]
    served = edge.installed.served()
    assert [each.bundle.id for each in served] == [*ids[:-5:-1], ids[0]]
    served[0].check(Model(served[0].bundle, threads=1))
    assert set(served[0].bundle.parts) == served[0].bundle.manifest.parts()
    assert edge.installed.served()[0] is served[0]


def test_a_revoked_vehicle_is_known_to_the_edge_and_takes_no_update(fleet):
    cart, edge = fleet.vehicle(), fleet.edge()
    fleet.person.revoke_vehicles(["cart"]), fleet.release(1)
    edge.follower.poll()
    assert edge.installed.revoked_vehicles() == fleet.cloud.revoked_vehicles() == {"cart"}
    with pytest.raises(BundleError, match="revoked"):
        cart.step()


def test_an_edge_with_no_store_reads_its_list_again_and_keeps_it_when_damaged(fleet):
    edge = fleet.edge()
    assert not edge.installed.revoked_vehicles()
    listed = authority.revoke(fleet.folder, "cart")
    listed.write_text(listed.read_text(), encoding="utf-16")
    assert edge.installed.revoked_vehicles() == {"cart"}
    listed.write_text("{")
    assert edge.installed.revoked_vehicles() == {"cart"}
    with pytest.raises(TandemError, match="revoked vehicles"):
        edge.restart()


def test_credentials_with_no_root_take_only_their_own_fleets(fleet, tmp_path):
    cart, other = fleet.vehicle(), Fleet(tmp_path / "other")
    (cart.credentials / "root.json").unlink()
    other.release(1)
    shutil.copytree(other.releases, fleet.releases)
    with pytest.raises(BundleError, match="another fleet's"):
        cart.step()
    shutil.rmtree(fleet.releases)
    assert fleet.release(2) == cart.step()


def test_a_state_folder_that_cannot_be_written_is_one_message(fleet):
    (fleet.home / "state").write_text("a file")
    cart, _ = fleet.vehicle(), fleet.release(1)
    with pytest.raises(TandemError, match="Can't keep updates"):
        cart.step()
    cart.installed.report_running(digest(b"")[:16])
    assert cart.installed.wanted(None) is None and "Can't keep updates" in cart.status().problem


def test_the_inference_process_imports_neither_tuf_nor_boto3():
    code = "import sys, tandem.updates.installed; sys.exit(any(each in sys.modules for each in ('tuf', 'boto3')))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_release_and_a_rollback_through_a_real_bucket(fleet, s3_url):
    store, credentials = open_store(s3_url), authority.enrol(fleet.folder, "cart")
    publisher, follower = Publisher(store, fleet.folder), Follower(store, credentials, fleet.home / "state")
    installed, bundles = Installed(credentials, fleet.home / "state"), [variant(1), variant(2)]
    follower.poll()
    for bundle in bundles:
        publisher.publish(bundle, {}), publisher.promote(bundle.id), follower.poll()
        assert installed.wanted(None).bundle.id == bundle.id
    publisher.rollback(), follower.poll()
    assert installed.wanted(bundles[1].id).bundle.id == bundles[0].id
    assert publisher.fetch(bundles[1].id).parts[bundles[1].manifest.weights]
    assert read_statuses(store)["cart"].status.release == 5


@pytest.mark.parametrize("hears_of_it", [True, False])
def test_a_rolled_back_bundle_is_no_fallback_while_the_next_is_on_its_way(fleet, hears_of_it):
    cart, bus, bad = fleet.vehicle(started_with=STORED), fleet.vehicle("bus"), fleet.release(1)
    cart.step(), bus.step(), fleet.person.rollback(["cart"])
    if hears_of_it:
        cart.step()
    fleet.release(new := variant(2))
    (fleet.releases / "parts" / new.manifest.profile).unlink()
    for member in (cart, bus):
        with pytest.raises(StoreError):
            member.step()
    assert cart.installed.wanted(bad).bundle.id == Bundle.open(STORED).id
    cart.restart(), bus.restart()
    assert not list(cart.installed.startup()) and next(bus.installed.startup()).bundle.id == bad
    fleet.person.promote(bad)
    assert cart.step() == bad


def test_a_bad_download_is_tried_again_ever_more_slowly_with_nothing_signed_anew(fleet, monkeypatch):
    cart, new, start_s = fleet.vehicle(), variant(1), time.time()
    fleet.release(new)
    part = fleet.releases / "parts" / new.manifest.profile
    good = part.read_bytes()
    part.write_bytes(good[:20])
    for now_s in (start_s, start_s + 61):
        monkeypatch.setattr(time, "time", lambda now_s=now_s: now_s)
        with pytest.raises(BundleError):
            cart.step()
    part.write_bytes(good)
    monkeypatch.setattr(time, "time", lambda: start_s + 130)
    assert cart.step() is None
    monkeypatch.setattr(time, "time", lambda: start_s + 190)
    assert cart.step() == new.id and not cart.status().refused


def test_a_swap_is_reported_with_no_poll_and_nothing_else_is_sent(fleet):
    cart, bundle_id = fleet.vehicle(), fleet.release(1)
    cart.follower.poll(), cart.installed.report_running(bundle_id), cart.follower.report(), cart.link.reset()
    cart.follower.report()
    assert cart.status().running == bundle_id and not cart.link.bytes
