import shutil

import pytest
from typer.testing import CliRunner

from tandem.cli.main import app
from tandem.core.errors import InputError
from tandem.link import fleet
from tandem.link.credentials import Credentials


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "my fleet: [ü]"
    fleet.init(path)
    fleet.enrol(path, "shuttle-1")
    return path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.parent.rglob("*")}


def test_the_commands_make_credentials_of_one_fleet(tmp_path):
    for arguments in (["init", str(tmp_path)], ["enrol", str(tmp_path), "cart"]):
        assert CliRunner().invoke(app, ["fleet", *arguments]).exit_code == 0
    edge, cart = Credentials.open(tmp_path / "edge", "edge"), Credentials.open(tmp_path / "vehicles/cart", "vehicle")
    assert edge.authority == cart.authority == Credentials.open(tmp_path, "fleet").certificate


def test_every_key_is_private_and_different(folder):
    keys = list(folder.rglob("key.pem"))
    assert [key.stat().st_mode & 0o777 for key in keys] == [0o600] * 3
    assert len({key.read_bytes() for key in keys}) == 3


def test_keys_are_never_overwritten(folder):
    before = contents(folder)
    with pytest.raises(InputError, match="never overwritten"):
        fleet.init(folder)
    with pytest.raises(InputError, match="enrolled already"):
        fleet.enrol(folder, "shuttle-1")
    assert contents(folder) == before


@pytest.mark.parametrize("name", ["", "..", "../edge", "a/b", "a b", "-a", "a\n", "bus,O=x", "é", "a" * 65])
def test_a_bad_name_changes_nothing(folder, name):
    before = contents(folder)
    with pytest.raises(InputError, match="can't be a vehicle's name"):
        fleet.enrol(folder, name)
    assert contents(folder) == before


def test_enrolling_needs_a_fleet(tmp_path):
    with pytest.raises(InputError, match="tandem fleet init"):
        fleet.enrol(tmp_path / "nowhere", "cart")
    assert not any(tmp_path.iterdir())


def test_credentials_of_another_role_are_refused(folder):
    with pytest.raises(InputError, match="holds edge credentials, not vehicle"):
        Credentials.open(folder / "edge", "vehicle")


@pytest.mark.parametrize("name", ["identity.json", "authority.pem", "certificate.pem", "key.pem"])
def test_a_damaged_file_is_reported(folder, name):
    (folder / "edge" / name).write_text("[]")
    with pytest.raises(InputError, match="damaged"):
        Credentials.open(folder / "edge", "edge")


def test_a_key_that_does_not_match_its_certificate_is_reported(folder):
    shutil.copy(folder / "key.pem", folder / "edge")
    with pytest.raises(InputError, match="damaged"):
        Credentials.open(folder / "edge", "edge")


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "identity.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match=r"format 2.*Upgrade"):
        fleet.enrol(folder, "cart")
