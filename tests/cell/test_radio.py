import numpy as np
import pytest

from tandem.cell.radio import EFFICIENCIES, fading_logs, mean_snr, path_loss_db, whole_cell_bps
from tandem.cell.settings import CellSettings
from tandem.cell.streets import Streets


def test_path_loss_and_rates_are_those_of_hata_and_nr():
    assert path_loss_db(np.array([2000.0]), 868) == pytest.approx(136.60, abs=0.01)
    assert EFFICIENCIES[[0, 5, 8, 9, 14]] == pytest.approx([0.1523, 1.1758, 2.4063, 2.7305, 5.5547], abs=1e-4)
    rates_bps = whole_cell_bps(np.array([0.0, 10.0, 1e6]), CellSettings(blocks=20))
    assert rates_bps / 1e6 == pytest.approx([1.024, 16.17, 37.33], abs=0.01)


def test_a_float32_picture_takes_about_6_ms_in_the_default_cell():
    settings = CellSettings(vehicles=500)
    snr = mean_snr(Streets(settings, np.random.default_rng(0)).places_m, settings)
    assert np.mean(32 * 32 * 3 * 32e3 / (whole_cell_bps(snr, settings) / 10)) == pytest.approx(6, abs=0.2)


def test_vehicles_keep_to_the_streets_and_half_go_straight_on():
    streets = Streets(CellSettings(vehicles=50, streets=200), np.random.default_rng(0))
    places_m = []
    for _ in range(300):
        streets.drive(10)
        places_m.append(streets.places_m)
    blocks = np.array(places_m) / 60 + 99.5 * (1 + 1j)
    assert np.minimum(abs(blocks.real - blocks.real.round()), abs(blocks.imag - blocks.imag.round())).max() < 1e-9
    moves = np.diff(blocks, axis=0)
    turns = (np.minimum(abs(moves.real), abs(moves.imag)) > 1e-9).sum()
    assert turns / (abs(moves.real) + abs(moves.imag)).sum() == pytest.approx(0.5, abs=0.04)


def test_a_route_stays_in_the_grid_whatever_the_steps_and_the_fleet():
    few, many = (Streets(CellSettings(vehicles=count), np.random.default_rng(0)) for count in (3, 9))
    few.drive(7000)
    for _ in range(1000):
        many.drive(7)
        assert max(abs(many.places_m.real).max(), abs(many.places_m.imag).max()) <= 90
    assert many.places_m[:3] == pytest.approx(few.places_m)


def test_the_statistics_of_fading_are_those_of_drawn_fades():
    settings, snr = CellSettings(fading=True), np.array([0.5, 10.0, 1000.0])
    faded = whole_cell_bps(snr * np.random.default_rng(0).standard_exponential((50_000, 3)), settings)
    logs = np.log(faded / whole_cell_bps(snr, settings))
    assert np.array(fading_logs(snr, settings)) == pytest.approx(np.array([logs.mean(0), logs.std(0)]), abs=0.02)
