import json
import shutil
import time
from contextlib import contextmanager
from datetime import timedelta
from unittest import mock

import pytest
from cryptography.hazmat.primitives import serialization
from tuf.ngclient import Updater
from typer.testing import CliRunner

from tandem.cli.main import app
from tandem.core.errors import BundleError, InputError
from tandem.link import certificates
from tandem.link import fleet as folders
from tandem.link.credentials import Credentials, revoked_in, write_private
from tandem.link.trust import release_signer
from tandem.storage.layout import METADATA
from tandem.storage.store import StoreError
from tandem.updates import metadata, renewal, verifying
from tandem.updates.expiries import Expiries
from tandem.updates.policies import PolicyPublisher
from tandem.updates.publishing import Publisher
from tandem.updates.release import Release
from tandem.updates.state import State
from tests.updates.fleets import Fleet, Member, policy_record


class KilledError(BaseException):
    pass


def command(fleet, *words):
    arguments = ["fleet", words[0], str(fleet.folder), "--store", fleet.store.url, *words[1:]]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def copied(fleet, folder):
    return shutil.copytree(fleet.folder / folder, fleet.home / "away" / folder, dirs_exist_ok=True)


def on_the_road(fleet, name="cart"):
    """A vehicle with a copy of its credentials, which has polled once."""
    folders.enrol(fleet.folder, name)
    vehicle = Member(fleet.home, copied(fleet, f"vehicles/{name}"))
    vehicle.step()
    return vehicle


def own(vehicle):
    return Credentials.open(vehicle.credentials, "vehicle")


def is_admitted(vehicle, edge):
    span = certificates.valid_span(own(vehicle).certificate, (edge / "authority.pem").read_bytes())
    return span is not None and time.time() < span[1].timestamp()


@contextmanager
def killed_after(count, module):
    """Lets so many of the module's writes pass."""
    left = iter(range(count))

    def write(path, content):
        if next(left, None) is None:
            raise KilledError
        write_private(path, content)

    with mock.patch.object(module, "write_private", write), pytest.raises(KilledError):
        yield


def test_an_expired_vehicle_gets_a_new_key_that_never_leaves_it_though_the_release_has_expired_too(fleet, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(certificates, "_MEMBER_LIFE", timedelta(hours=-1))
        cart = on_the_road(fleet)
    before = own(cart)
    assert "cart's ended on" in command(fleet, "status") and not is_admitted(cart, fleet.folder)
    assert "next poll: 1" in command(fleet, "renew")
    Publisher(fleet.store, fleet.folder, wall_clock=lambda: 1e6).revoke_vehicles(["other"])
    with pytest.raises(BundleError, match="expired"):
        cart.step()
    assert is_admitted(cart, fleet.folder) and own(cart).key != before.key and before.renewed() == own(cart)
    assert (cart.credentials / "key.pem").stat().st_mode & 0o777 == 0o600
    assert not any(b"PRIVATE" in each.read_bytes() for each in (fleet.home / "store").rglob("*") if each.is_file())
    assert "cart's" not in command(fleet, "status", "--json", str(shown := fleet.home / "status.json"))
    assert json.loads(shown.read_text())["certificates"]["vehicles"]["cart"]["ends_s"] > time.time() + 1e8


def test_no_certificate_goes_to_a_revoked_vehicle_or_to_a_key_that_the_vehicle_did_not_name(fleet):
    cart, van, bus, _ = (on_the_road(fleet, name) for name in ("cart", "van", "bus", "tram"))
    command(fleet, "revoke", "tram")
    thiefs = json.loads(fleet.store.get("status/van/renewal.json"))
    fleet.store.put("status/cart/renewal.json", json.dumps(thiefs).encode())
    changed = json.loads(fleet.store.get("status/bus/renewal.json")) | {"next_key": thiefs["next_key"]}
    fleet.store.put("status/bus/renewal.json", json.dumps(changed).encode())
    command(fleet, "renew")
    issued = {
        each.key.split("/")[-1]: fleet.store.get(each.key) for each in fleet.store.entries("releases/certificates/")
    }
    assert issued.keys() == {"edge.pem", "cart.pem", "van.pem", "bus.pem"}
    for each in (cart, bus):
        assert certificates.certified_key(issued[f"{own(each).name}.pem"]) == certificates.public_key(own(each).key)
    before = own(van)
    forged = certificates.new_authority(key := certificates.new_key())
    offer = certificates.issue("vehicle", "van", thiefs["next_key"].encode(), forged, key)
    fleet.store.put("releases/certificates/vehicles/van.pem", offer)
    van.step()
    assert own(van) == before


def test_a_vehicle_of_format_1_that_was_off_through_every_rotation_catches_up(tmp_path):
    home = shutil.copytree(__file__.replace("test_renewal.py", "format1"), tmp_path / "home")
    cart, edge = (
        Member(home, shutil.copytree(home / "fleet" / each, home / "away" / each)) for each in ("vehicles/cart", "edge")
    )
    (cart.credentials / "root.json").unlink()
    running, first = cart.step(), own(cart)
    for options in ("--authority --release-key", "--retire --policy-key", "--authority --retire --release-key"):
        words = ["fleet", "renew", str(home / "fleet"), "--store", str(home / "store"), *options.split()]
        CliRunner().invoke(app, words, catch_exceptions=False)
    cart.restart()
    cart.link.reset()
    edge.follower.poll()
    assert cart.step() == running and not cart.link.parts() and not cart.status().renewal_problem
    assert is_admitted(cart, edge.credentials) and not certificates.valid_span(first.certificate, own(cart).authority)
    assert certificates.valid_span(Credentials.open(edge.credentials, "edge").certificate, own(cart).authority)
    assert edge.installed.revoked_vehicles() == {"van"}
    cart.restart()
    assert [each.bundle.id for each in cart.installed.startup()] == [running]

    # python-tuf follows the same chain by itself
    fetcher = verifying._Fetcher(cart.link, METADATA, cart.link.get(f"{METADATA}timestamp.json"))
    Updater(
        str(tmp_path / "tuf"), METADATA, fetcher=fetcher, bootstrap=cart.link.get(f"{METADATA}1.root.json")
    ).refresh()
    assert (tmp_path / "tuf/root.json").read_bytes() == (cart.credentials / "root.json").read_bytes()


def test_all_that_a_stolen_release_key_did_is_undone(fleet):
    honest = fleet.release(1)
    cart, edge, stolen = on_the_road(fleet), fleet.edge(), copied(fleet, "cloud")
    time.sleep(0.05)  # files' times are coarse
    since_s = time.time()
    time.sleep(0.05)
    thief = fleet.cloud = fleet.person = Publisher(fleet.store, stolen)
    assert fleet.release(2) == cart.step()
    thief.revoke_bundle(honest)
    command(fleet, "revoke", "--vehicle", "lost")

    def sign_far_ahead():
        text, day = Release(number=10**9, revoked_vehicles=("cart",)).model_dump_json().encode(), int(since_s // 86400)
        metadata.write(fleet.store, release_signer(stolen), {}, metadata.MODELS, text, 10**15, day)

    sign_far_ahead()
    edge.follower.poll()
    with pytest.raises(BundleError, match="revoked"):
        cart.step()
    assert "cart" in edge.installed.revoked_vehicles()
    fleet.store.put(f"{METADATA}3.root.json", b"junk")

    assert "dropped: 4" in command(fleet, "renew", "--stolen-since", f"{since_s:.3f}")
    edge.follower.poll()
    assert cart.step() == honest and edge.installed.revoked_vehicles() == {"lost"}
    assert [each.bundle.id for each in cart.installed.startup()] == [honest]
    with pytest.raises(StoreError, match="was replaced"):
        thief.refresh()
    sign_far_ahead()
    (fleet.releases / "metadata/2.root.json").unlink()
    shutil.rmtree(fleet.home / "state")
    cart.restart()
    with pytest.raises(BundleError, match="not as this fleet signed it"):
        cart.step()


def test_a_theft_that_comes_to_light_after_the_key_was_replaced_drops_only_what_came_since(fleet):
    honest, cart = fleet.release(1), on_the_road(fleet)
    time.sleep(0.05)
    since = f"{time.time():.3f}"
    time.sleep(0.05)
    assert fleet.release(2) == cart.step()
    command(fleet, "renew", "--release-key")
    for _ in range(2):
        command(fleet, "renew", "--stolen-since", since)
        assert cart.step() == honest and [each.id for each in fleet.person.published()] == [honest]


def test_a_running_cloud_waits_for_its_new_key_and_no_decision_is_lost(fleet, monkeypatch):
    cloud, change = Publisher(fleet.store, copied(fleet, "cloud")), folders.change
    bundle_id, cart = fleet.release(1), on_the_road(fleet)
    monkeypatch.setattr(folders, "change", lambda *given: (cloud.revoke_vehicles(["late"]), change(*given)))
    command(fleet, "renew", "--release-key")
    with pytest.raises(StoreError, match="Copy the fleet's `cloud` again"):
        cloud.history()
    copied(fleet, "cloud")
    assert (cloud.current(), cloud.revoked_vehicles(), cart.step()) == (bundle_id, {"late"}, bundle_id)
    fleet.cloud = fleet.person = cloud
    assert fleet.release(2) == cart.step()


def test_a_replaced_policy_key_loses_its_policy_and_a_new_release_key_does_not(fleet):
    cart, state = on_the_road(fleet), State(copied(fleet, "edge"), fleet.home / "state")
    edge = PolicyPublisher(fleet.store, state)
    PolicyPublisher(fleet.store, state, lambda: time.time() + 1e9).sign(policy_record(9))
    command(fleet, "renew", "--release-key")
    cart.step()
    assert cart.installed.policy().held.number == edge.current().number == 9
    command(fleet, "renew", "--policy-key")
    cart.step()
    Member(fleet.home, state.credentials).follower.poll()
    assert cart.installed.policy().held.content == "" and edge.current() is None
    with pytest.raises(InputError, match="was replaced"):
        edge.sign(policy_record(10))
    copied(fleet, "edge")
    signed = edge.sign(policy_record(1))
    cart.step()
    assert cart.installed.policy().held == signed and not cart.status().policy_problem


@pytest.mark.parametrize("writes", range(5))
def test_a_vehicle_that_is_killed_in_mid_renewal_has_working_credentials_and_finishes(fleet, writes):
    cart = on_the_road(fleet)
    first = own(cart)
    command(fleet, "renew", "--authority")
    with killed_after(writes, renewal):
        cart.step()
    assert is_admitted(cart, fleet.folder / "edge")
    cart.restart()
    cart.step()
    assert (cart.credentials / "key.pem").read_bytes() == own(cart).key != first.key
    assert "Still with" not in command(fleet, "status")


@pytest.mark.parametrize("writes", [0, 1, 3, 7])
def test_a_renewal_that_is_killed_leaves_the_fleet_working(fleet, writes):
    bundle_id, cart = fleet.release(1), on_the_road(fleet)
    with killed_after(writes, folders):
        command(fleet, "renew", "--authority", "--release-key", "--policy-key")
    assert cart.step() == bundle_id
    command(fleet, "rollback")
    cart.step()
    assert cart.status().release == 3 and is_admitted(cart, fleet.folder / "edge")


def test_an_older_copy_of_the_fleets_folder_cannot_fork_the_chain(fleet):
    backup = shutil.copytree(fleet.folder, fleet.home / "backup")
    command(fleet, "renew", "--policy-key")
    fleet.folder = backup
    with pytest.raises(InputError, match="newest folder"):
        command(fleet, "renew", "--authority")


def test_a_fleet_with_no_store_is_renewed_in_its_folder(fleet):
    cart = folders.enrol(fleet.folder, "cart")
    before = Credentials.open(cart, "vehicle")
    CliRunner().invoke(app, ["fleet", "renew", str(fleet.folder), "--authority", "--retire"], catch_exceptions=False)
    after, edge = before.renewed(), Credentials.open(fleet.folder / "edge", "edge")
    assert (after.key, after.fleet_id) == (before.key, before.fleet_id) and after.authority == edge.authority
    assert [bool(certificates.valid_span(each.certificate, edge.authority)) for each in (before, after, edge)] == [
        0,
        1,
        1,
    ]


@pytest.mark.parametrize("password", [None, b"secret"])
def test_a_private_key_after_a_requests_certificate_neither_speaks_for_it_nor_stops_the_renewal(fleet, password):
    cart, van, key = on_the_road(fleet), on_the_road(fleet, "van"), certificates.new_key()
    locking = serialization.BestAvailableEncryption(password) if password else serialization.NoEncryption()
    added = serialization.load_pem_private_key(key, None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, locking
    )
    public, before = certificates.public_key(key), own(van)
    request = renewal.Request(
        certificate=(own(cart).certificate + added).decode(),
        next_key=public.decode(),
        signature=certificates.endorse(public, key).hex(),
    )
    fleet.store.put("status/cart/renewal.json", request.model_dump_json().encode())
    assert "next poll: 1" in command(fleet, "renew") and "Certificates:" in command(fleet, "status")
    van.step()
    assert own(van).key != before.key
    assert certificates.certified_key(fleet.store.get("releases/certificates/vehicles/cart.pem")) != public


def test_what_follows_a_certificate_in_the_store_does_not_spoil_the_credentials(fleet):
    cart, key = on_the_road(fleet), "releases/certificates/vehicles/cart.pem"
    command(fleet, "renew")
    fleet.store.put(
        key, (issued := fleet.store.get(key)) + b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    )
    cart.step()
    assert own(cart).certificate == issued


def test_a_retirement_that_was_killed_before_the_store_heard_of_it_can_be_run_again(fleet):
    cart = on_the_road(fleet)
    first = own(cart)
    with pytest.raises(InputError, match="no earlier authority"):
        command(fleet, "renew", "--retire")
    command(fleet, "renew", "--authority")
    with killed_after(1, folders):
        command(fleet, "renew", "--retire")
    command(fleet, "renew", "--retire")
    cart.step()
    assert is_admitted(cart, cart.credentials) and not certificates.valid_span(first.certificate, own(cart).authority)


def test_a_vehicle_that_has_left_the_store_is_mended_by_a_copy_of_its_folder(fleet):
    cart = on_the_road(fleet)
    command(fleet, "renew", "--authority", "--retire")
    copied(fleet, "vehicles/cart")
    assert is_admitted(cart, fleet.folder / "edge")


def test_an_edge_gives_up_a_certificate_that_a_wrong_clock_dated_ahead(fleet, monkeypatch):
    edge = Member(fleet.home, copied(fleet, "edge"))
    with monkeypatch.context() as patch:
        patch.setattr(certificates, "_CLOCK_SKEW", timedelta(days=-300))
        command(fleet, "renew")
    edge.follower.poll()
    command(fleet, "renew")
    edge.follower.poll()
    assert (edge.credentials / "certificate.pem").read_bytes() == (fleet.folder / "edge/certificate.pem").read_bytes()


def test_an_edges_folder_that_is_made_anew_has_the_revocations_and_the_policy_key(fleet):
    command(fleet, "revoke", "--vehicle", "lost")
    shutil.rmtree(fleet.folder / "edge")
    command(fleet, "renew")
    assert revoked_in(fleet.folder / "edge") == {"lost"} and fleet.edge_signer().current() is None


@pytest.mark.parametrize("words", [["revoke", "--vehicle", "lost"], ["renew"], ["renew", "--stolen-since", "3d ago"]])
def test_a_fleet_with_a_new_release_key_leaves_another_fleets_store_alone(fleet, words):
    other = Fleet(fleet.home / "other")
    command(other, "renew", "--policy-key")
    command(fleet, "renew", "--release-key")
    fleet.store, before = other.store, list(other.store.entries("releases/"))
    with pytest.raises(BundleError, match="another fleet's"):
        command(fleet, *words)
    assert list(other.store.entries("releases/")) == before


def test_no_key_is_replaced_when_the_fleets_store_is_left_out_or_mistyped(fleet):
    command(fleet, "revoke", "--vehicle", "lost")
    root = (fleet.folder / "root.json").read_bytes()
    for options in (["--authority", "--retire"], ["--release-key", "--store", str(fleet.home)]):
        with pytest.raises(InputError, match="Name it with --store"):
            CliRunner().invoke(app, ["fleet", "renew", str(fleet.folder), *options], catch_exceptions=False)
    assert (fleet.folder / "root.json").read_bytes() == root


def test_the_time_of_a_theft_takes_a_zone_and_is_not_in_the_future(fleet):
    command(fleet, "revoke", "--vehicle", "lost")
    with pytest.raises(InputError, match="future"):
        command(fleet, "renew", "--stolen-since", "2200-01-01 00:00Z")
    assert "dropped: 1" in command(fleet, "renew", "--stolen-since", "yesterday", "--zone", "UTC")


def test_a_forged_root_that_has_no_canonical_form_is_refused_and_a_renewal_mends_it(fleet):
    released, cart = fleet.release(1), Member(fleet.home, folders.enrol(fleet.folder, "cart"))
    root = json.loads(fleet.store.get(f"{METADATA}1.root.json"))
    root["signed"] |= {"version": 2, "unknown": 0.5}
    fleet.store.put(f"{METADATA}2.root.json", json.dumps(root).encode())
    with pytest.raises(BundleError, match="not as this fleet signed it"):
        cart.step()
    command(fleet, "renew")
    assert cart.step() == released


def test_a_damaged_certificate_in_the_fleets_folder_is_named(fleet):
    (folders.enrol(fleet.folder, "cart") / "certificate.pem").write_text("-----BEGIN")
    with pytest.raises(InputError, match=r"cart/certificate\.pem is damaged"):
        Expiries.gather(fleet.folder, fleet.store, ["cart"])
