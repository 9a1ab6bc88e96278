import calendar
import errno
import os

import pytest

from tandem.vehicle.budget import DataBudget

JANUARY_S, FEBRUARY_S = 1_705_000_000, 1_707_000_000


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state" / "data-budget.json"


def spent(path, count, at_s=JANUARY_S):
    budget = DataBudget(path, 1000, lambda: at_s)
    budget.spend(count)
    budget.save()
    return budget


def test_the_count_survives_restarts_and_stops_at_nothing_left(path):
    assert [spent(path, 400).left_bytes for _ in range(3)] == [600, 200, 0]


def test_a_new_month_renews_the_budget_of_a_running_vehicle(path):
    clock_s = [JANUARY_S]
    budget = DataBudget(path, 1000, lambda: clock_s[0])
    budget.spend(1000)
    clock_s[0] = FEBRUARY_S
    assert budget.left_bytes == 1000


def test_a_start_with_a_wrong_clock_does_not_clear_the_count(path):
    spent(path, 400)
    spent(path, 1, at_s=0)
    assert spent(path, 0).left_bytes == 600


def test_two_users_of_one_file_share_the_budget(path):
    first = spent(path, 100)
    spent(path, 200)
    first.spend(50)
    first.save()
    assert first.left_bytes == spent(path, 0).left_bytes == 650


@pytest.mark.parametrize("content", [b"", b"\xff\0", b"[]", b'{"spent_bytes": {"2024-01": -5}}'])
def test_a_damaged_file_is_set_aside(path, content, caplog):
    path.parent.mkdir()
    path.write_bytes(content)
    spent(path, 100)
    assert spent(path, 0).left_bytes == 900
    assert len(caplog.records) == 1 and "damaged" in caplog.text


def test_a_full_disk_is_warned_of_once_and_loses_no_count(path, monkeypatch, caplog):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    budget = spent(path, 100)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        for _ in range(2):
            budget.spend(100)
            budget.save()
    assert budget.left_bytes == 700
    assert len(caplog.records) == 1 and "No space left" in caplog.text
    budget.save()
    assert spent(path, 0).left_bytes == 700


def test_a_folder_that_cannot_be_made_stops_nothing(path):
    path.parent.write_text("a file")
    assert spent(path, 100).left_bytes == 900


@pytest.mark.parametrize(("moment", "hours"), [((2027, 2, 1, 0), 56), ((2026, 12, 30, 12), 4), ((2026, 12, 31, 23), 1)])
def test_the_driving_that_is_left_ends_with_the_month(tmp_path, moment, hours):
    budget = DataBudget(tmp_path / "count.json", 1, lambda: calendar.timegm((*moment, 0, 0)))
    assert (budget.driving_left_s(2), budget.driving_left_s(0)) == (hours * 3600, 0)
