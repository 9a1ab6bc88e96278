"""The charts of a replay's report."""

import os
from collections.abc import Sequence

from tandem.replay.results import Point, ReplayResult, Row
from tandem.reports.charts import Axis, Bars, Lines, Series, Timeline

_ACCURACY = "streaming AP50"
_MOST_LANES = 7
_LEAST_MBPS = 0.005


def shown_name(row: Row | Point) -> str:
    """Its name, which says so if it is the vehicle alone."""
    return f"{row.name} (alone)" if row.kind == "local" else row.name


def ranking(rows: Sequence[Row], marked: Sequence[Row]) -> Bars:
    """Streaming accuracy, in the rows' order."""
    names, series = list(map(shown_name, rows)), Series(_ACCURACY, [100 * each.streaming_ap50 for each in rows])
    return Bars("Accuracy on this link", Axis(_ACCURACY), names, [series], "{:.1f}", list(map(shown_name, marked)))


def accuracy_by_data(result: ReplayResult, local: Row | None) -> Lines:
    """What each row that sent anything scored on this link, against what it cost."""
    sending = {name: row for name, row in result.rows.items() if row.gb_per_month > 0}
    curves = {
        name: [sending[each.name] for each in members if each.name in sending]
        for name, members in _curves(result).items()
    }
    curves |= {name: [row] for name, row in sending.items() if row.kind == "selector"}
    series = [
        Series(
            name,
            [100 * each.streaming_ap50 for each in rows],
            [each.gb_per_month for each in rows],
            joined=rows[0].kind != "selector",
            look=look,
        )
        for look, (name, rows) in enumerate(curves.items())
        if rows
    ]
    levels = {shown_name(local): 100 * local.streaming_ap50} if local else {}
    return Lines("On this link", Axis("GB a month", log=True), Axis(_ACCURACY), series, levels)


def accuracy_by_bytes(result: ReplayResult) -> Lines:
    """Each codec's curve with no link in the way."""
    series = [
        Series(name, [100 * each.ap50 for each in members], [each.bytes for each in members])
        for name, members in _curves(result).items()
    ]
    local = max((each for each in result.points if each.kind == "local"), key=lambda each: each.ap50)
    levels = {shown_name(local): 100 * local.ap50}
    return Lines("With no delay and no outage", Axis("bytes a frame", log=True), Axis("AP50"), series, levels)


def timeline(result: ReplayResult, row: Row) -> Timeline:
    """The link's rate, what the row sent, and which strategy it ran."""
    ran = row.timeline.strategy
    known = {each.name: each for each in result.points}
    names = [name for name in row.strategy_shares if name in ran][:_MOST_LANES]
    names.sort(key=lambda name: -known[name].bytes)
    lanes = {shown_name(known[name]): [float(each == name) for each in ran] for name in names}
    if any(others := [float(each not in ("", *names)) for each in ran]):
        lanes["others"] = others
    rates = {"the link's rate": result.link_bps, "sent": row.timeline.sent_bps}
    highest_mbps = max(*result.link_bps, *row.timeline.sent_bps, 1e5) / 1e6
    return Timeline(
        f"What {row.name} did",
        [at * result.bin_s for at in range(len(ran) + 1)],
        Axis("Mbit/s", log=True, low=_LEAST_MBPS, high=1.3 * highest_mbps),
        [Series(name, [max(bps / 1e6, _LEAST_MBPS / 2) for bps in each]) for name, each in rates.items()],
        {**lanes, "edge helped": row.timeline.edge_share},
    )


def _curves(result: ReplayResult) -> dict[str, list[Point]]:
    """The offloading strategies by curve, thinnest first. A curve is named as its strategies are, like `jpeg-q*`."""
    curves: dict[str, list[Point]] = {each.curve: [] for each in result.points if each.kind != "local"}
    for each in sorted(result.points, key=lambda each: each.bytes):
        if each.kind != "local":
            curves[each.curve].append(each)
    names = [os.path.commonprefix([each.name for each in members]) for members in curves.values()]  # noqa: RUF071
    return {
        f"{name}{'*' * (len(members) > 1)}" if name and names.count(name) == 1 else curve: members
        for name, (curve, members) in zip(names, curves.items(), strict=True)
    }
