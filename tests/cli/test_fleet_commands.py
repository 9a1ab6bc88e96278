import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tandem.cli.fleet import fleet as commands
from tandem.core.errors import InputError, TandemError
from tandem.link.credentials import Credentials
from tandem.storage.folder import FolderStore
from tandem.storage.layout import SegmentName
from tandem.storage.retention import keep_days
from tandem.updates.publishing import Publisher
from tests.updates.fleets import STORED, Member, variant

STORED_ID = "1c729b139d16aeba"
AT_MS = 1_740_837_600_000  # 2025-03-01 14:00 UTC


def run(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False).output


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TANDEM_RUNTIME", "onnxruntime")  # the quicker to compile
    run("init", "fleet", "--store", "store", "--keep-days", 7)
    run("enrol", "fleet", "cart"), run("enrol", "fleet", "bus")
    return FolderStore(tmp_path / "store")


def member(name):
    return Member(Path.cwd(), Path("fleet/vehicles", name))


def test_init_remembers_the_store_wherever_it_is_run_from(store, monkeypatch):
    monkeypatch.chdir("fleet/vehicles")
    assert keep_days(store) == 7 and store.url in run("status", "..")


def test_a_store_needs_its_retention_before_any_key_is_made(tmp_path):
    with pytest.raises(InputError, match="--keep-days"):
        run("init", tmp_path / "fleet", "--store", tmp_path / "store")
    assert not any(tmp_path.iterdir())


def test_the_cloud_gets_only_the_release_key_and_members_get_none(store):
    assert {each.name for each in Path("fleet/cloud").iterdir() if each.is_file()} == {
        "identity.json",
        "root.json",
        "release-key.pem",
    }
    assert {str(each.parent) for each in Path().rglob("release-key.pem")} == {"fleet", "fleet/cloud"}
    assert {each.stat().st_mode & 0o777 for each in Path().rglob("release-key.pem")} == {0o600}
    assert Path("fleet/vehicles/cart/root.json").read_bytes() == Path("fleet/edge/root.json").read_bytes()


def test_a_fleet_with_only_certificates_gains_updates_and_its_vehicles_need_no_new_file(store):
    shutil.rmtree("fleet/cloud")
    for name in ("root.json", "release-key.pem", "store.json"):
        for path in list(Path("fleet").rglob(name)):
            path.unlink()
    run("enrol", "fleet", "van")
    van = Member(Path.cwd(), Path(shutil.copytree("fleet/vehicles/van", "van")))
    before = Credentials.open(Path("fleet"), "fleet")
    with pytest.raises(InputError, match="tandem fleet init"):
        run("promote", "fleet", STORED, "--store", "store")
    assert van.step() is None
    assert "Added keys" in run("init", "fleet", "--store", "store")
    run("promote", "fleet", STORED)
    assert van.step() == STORED_ID and Credentials.open(Path("fleet"), "fleet") == before


def test_a_rollout_from_trial_to_revocation(store):
    cart, bus, new = member("cart"), member("bus"), variant(1)
    assert STORED_ID in run("promote", "fleet", STORED)
    Publisher(store, Path("fleet/cloud")).publish(new, {"ap50": 0.71234})
    assert "candidate         ap50 0.712" in run("status", "fleet")
    run("promote", "fleet", "--vehicle", "cart")
    assert (cart.step(), bus.step()) == (new.id, STORED_ID)
    run("status", "fleet", "--json", "status.json")
    status = json.loads(Path("status.json").read_text())
    assert [each["state"] for each in status["bundles"]] == ["promoted to all", "promoted to some"]
    assert {each["name"]: each["running"] for each in status["vehicles"]} == {"bus": STORED_ID, "cart": new.id}
    assert f"For all vehicles: {STORED_ID}" in run("rollback", "fleet")
    with pytest.raises(InputError, match="was rolled back"):
        run("promote", "fleet")
    run("promote", "fleet", new.id[:6].upper(), "--vehicle", "cart, bus")
    assert bus.step() == new.id
    run("revoke", "fleet", new.id[:8])
    assert (cart.step(), bus.step()) == (STORED_ID, STORED_ID)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["promote"], "no candidate"),
        (["promote", "abcdef"], "one published bundle"),
        (["promote", "no/such"], "not a bundle"),
        (["promote", STORED, "--vehicle", "crat"], "no vehicle crat"),
        (["promote", STORED, "--vehicle", ""], "can't be a vehicle's name"),
        (["rollback"], "nothing to roll back"),
        (["revoke", "crat"], "no vehicle and no published bundle"),
        (["revoke"], "Name one"),
        (["forget", "--all-times"], "whose video"),
        (["forget", "--vehicle", "cart"], "which times"),
        (["forget", "--vehicle", "cart", "--to", "2025-03-01"], "no time zone"),
    ],
)
def test_a_mistake_changes_nothing(store, arguments, cause):
    before = sorted(Path().rglob("*"))
    with pytest.raises(TandemError, match=cause):
        run(arguments[0], "fleet", *arguments[1:])
    assert sorted(Path().rglob("*")) == before


def test_a_vehicle_revoked_with_no_store_is_revoked_in_the_store_that_comes_later(store):
    Path("fleet/store.json").unlink()
    assert "revoked.json" in run("revoke", "fleet", "cart")
    assert Member(Path.cwd(), Path("fleet/edge")).installed.revoked_vehicles() == {"cart"}
    run("init", "fleet", "--store", "store"), run("revoke", "fleet", "bus")
    assert Publisher(store, Path("fleet/cloud")).revoked_vehicles() == {"cart", "bus"}
    shutil.rmtree("fleet/vehicles/cart")
    with pytest.raises(InputError, match="was revoked"):
        run("enrol", "fleet", "cart")


def test_what_vehicles_write_cannot_steer_the_terminal(store):
    text = "\x1b[2J\x9b\r\n  bus  runs nothing\u202e" + "x" * 5000
    store.put("status/cart/updates.json", json.dumps({"running": text, "refused": {text: text}}).encode())
    store.put("status/bus/updates.json", b"\xff[")
    store.put("status/\x1b[2J/updates.json", b"{}")
    store.put("loop/status.json", b"[]")
    lines = run("status", "fleet").split("\n")
    assert all(line.isprintable() and len(line) < 1100 for line in lines)
    assert sum(line.startswith("  bus") for line in lines) == 1 and "    Its status can't be read." in lines


def test_forget_deletes_one_vehicles_minutes_and_says_so(store):
    names = [SegmentName(AT_MS + at, AT_MS + at + 9000, who, "0" * 8) for who in ("cart", "bus") for at in (0, 120_000)]
    for name in names:
        store.put(name.upload_key, b"video"), store.put(name.sample_key("json"), b"{}")
    times = ["--from", "1 Mar 2025 15:00", "--to", "2025-03-01 15:01", "--zone", "Europe/Berlin"]
    said = run("forget", "fleet", "--vehicle", "cart", *times)
    assert "from 2025-03-01 14:00:00 UTC to 2025-03-01 14:01:59 UTC: uploads 1, samples 1" in said
    assert "not untrained" in said
    assert {each.key for each in store.entries("uploads/")} == {each.upload_key for each in names[1:]}
    with pytest.raises(InputError, match="spelling"):
        run("forget", "fleet", "--vehicle", "crat", "--all-times")
    assert "uploads 3, samples 3" in run("forget", "fleet", "--all-vehicles", "--all-times")


def test_a_mistyped_store_is_neither_made_nor_said_to_be_cleared(store):
    Path("empty").mkdir()
    forget = ("forget", "fleet", "--all-vehicles", "--all-times")
    for command, name in ((forget, "stroe"), (forget, "empty"), (("promote", "fleet"), "stroe")):
        with pytest.raises(TandemError, match="that it is mounted"):
            run(*command, "--store", name)
    assert not Path("stroe").exists() and not any(Path("empty").iterdir())
