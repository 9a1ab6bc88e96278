import pytest

from tandem.vehicle.privacy import PrivacyFlag


def test_what_one_process_hears_the_other_follows(tmp_path):
    one, other = PrivacyFlag(tmp_path / "state"), PrivacyFlag(tmp_path / "state")
    one.turn_on(), other.look()
    assert other.is_on
    other.look(), other.turn_off(), one.look()
    assert not one.is_on and not other.is_on


@pytest.mark.parametrize("looks", [0, 1])
def test_a_false_that_was_waiting_does_not_undo_a_newer_true(tmp_path, looks):
    one, late = PrivacyFlag(tmp_path), PrivacyFlag(tmp_path)
    one.turn_on()
    for _ in range(looks):
        late.look()
    late.turn_off(), late.look(), one.look()
    assert one.is_on and late.is_on


def test_a_namespaces_own_flag_counts(tmp_path):
    (tmp_path / "privacy-0123456789abcdef.on").touch()
    flag = PrivacyFlag(tmp_path)
    assert flag.is_on
    flag.turn_off()
    assert not PrivacyFlag(tmp_path).is_on


def test_it_stays_on_where_the_disk_fails(tmp_path):
    (tmp_path / "state").touch()
    flag = PrivacyFlag(tmp_path / "state")
    with pytest.raises(FileExistsError):
        flag.turn_on()
    flag.look()
    assert flag.is_on
