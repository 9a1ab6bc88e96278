from dataclasses import replace

from tandem.edge.census import Census, typical
from tandem.link.report import Report

HONEST = Report("a" * 16, 1, 10.0, 100.0, 20.0, 1.5, 0.5)


def test_one_vehicle_that_lies_and_never_stops_moves_no_figure():
    census, lie = Census(), Report("b" * 16, 9, 120.0, 5.0, 2000.0, 0.01, 1000.0)
    census.hear_probe("one", HONEST, 0)
    census.hear_probe("two", replace(HONEST, rtt_ms=30.0), 0)
    for stream in range(100):
        census.hear_probe("liar", lie, 1)
        census.hear_request("liar", stream, 1)
        census.hear_request("one", 7, 1)
    assert typical(census.reports({"a" * 16, "b" * 16}, 1)) == replace(HONEST, rtt_ms=30.0)
    assert census.cameras(1) == 2 + 4


def test_vehicles_that_left_or_run_an_unknown_bundle_have_no_voice():
    census = Census()
    census.hear_probe("one", HONEST, 0)
    census.hear_probe("on auto", None, 0)
    assert (census.cameras(1), census.reports({"a" * 16}, 1), census.reports({"b" * 16}, 1)) == (2, [HONEST], [])
    assert (census.cameras(100), census.reports({"a" * 16}, 100)) == (0, [])
