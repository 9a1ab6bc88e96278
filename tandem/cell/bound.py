"""`bound`: the best joint choice for all vehicles, in a cell that has its capacities but no queues.

It is the optimum of a linear programme, found by searching for the prices of the edge and the uplink. So it is a
ceiling on the mean reward, and no way to drive: a fleet that filled the edge so exactly would queue.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tandem.cell.bound_options import Figures, options
from tandem.cell.radio import whole_cell_bps
from tandem.cell.settings import CellSettings
from tandem.cell.simulator import Cell
from tandem.core.errors import InputError
from tandem.core.frame import Array

_FADES = -np.log1p(-(np.arange(1000) + 0.5) / 1000)  # Rayleigh's gains, equally likely
_STEPS_A_DB = 10  # signals are rounded up to these
_HALVINGS = 24
_EDGE, _AIR, _REWARD = map(Figures._fields.index, ("edge_load", "air_load", "reward"))


def bound(
    cell: Cell, intervals: int, before: Callable[[Cell, int], None] | None = None, start: int = 0
) -> dict[str, float]:
    """What `run(cell, selectors, intervals, before).means(start)` gives at the highest reward. The cell is unchanged.

    It has no `vehicle_ms`, `link_ms` or `queue_ms`, and adds `air_load`, the share of the uplink that is in use.
    """
    if not 0 <= start < intervals:
        raise InputError(f"A bound from interval {start} of {intervals} covers none. Give more intervals.")
    cell, signals = cell.copy(), dict[tuple[CellSettings, int], list[Array]]()
    for number in range(intervals):
        if before:
            before(cell, number)
        if number >= start and (present := int(cell.present.sum())):
            signals.setdefault((cell.settings, present), []).append(cell.snr[cell.present])
        cell.step([cell.workload.ladder.exits[0]] * cell.settings.vehicles)
    tasks, sums = 0, np.zeros(len(Figures._fields))
    for (settings, present), each in signals.items():
        shares, byte_ms = _links(np.concatenate(each), settings)
        best = _best(np.array(options(cell.workload, settings, present, *byte_ms)), shares, settings)
        tasks += (count := len(each) * present * settings.frames)
        sums += count * best
    return dict(zip(Figures._fields, (sums / max(tasks, 1)).tolist(), strict=True)) | {"tasks": float(tasks)}


def _links(snr: Array, settings: CellSettings) -> tuple[Array, Array]:
    """The share of the tasks that meets each kind of link, and [2, link]: the mean and the least airtime of a byte."""
    if settings.fading:
        levels, counts = np.unique(np.ceil(10 * _STEPS_A_DB * np.log10(snr)), return_counts=True)
        rates_bps = whole_cell_bps(10 ** (levels[:, None] / 10 / _STEPS_A_DB) * _FADES, settings)
    else:
        rates_bps, counts = np.unique(whole_cell_bps(snr, settings), return_counts=True)
    byte_ms = 8e3 / rates_bps.reshape(len(counts), -1)
    return counts / counts.sum(), np.array([byte_ms.mean(1), byte_ms.min(1)])


def _best(table: Array, shares: Array, settings: CellSettings) -> Array:
    """The figures of the best mixture of [figure, link, option] that overloads nothing."""
    links = np.arange(len(shares))

    def fleet(loads: Array) -> Array:
        return np.full(len(shares), loads @ shares)

    def at_edge_price(edge_price: Array) -> Array:
        worth = table[_REWARD] - edge_price[:, None] * table[_EDGE]
        return _within(
            lambda price: table[:, links, (worth - price[:, None] * table[_AIR]).argmax(1)],
            lambda chosen: chosen[_AIR] if settings.sharing == "even" else fleet(chosen[_AIR]),
            len(shares),
        )

    means: Array = _within(at_edge_price, lambda chosen: fleet(chosen[_EDGE]), len(shares)) @ shares
    return means


def _within(choose: Callable[[Array], Array], load: Callable[[Array], Array], links: int) -> Array:
    """Finds the price at which the load crosses 1, and mixes the choices on its two sides so that it is 1."""
    low, high = np.zeros(links), np.ones(links)  # a price is x / (1 - x)
    over = choose(low)
    if (load(over) <= 1).all():
        return over
    under = choose(high * 2.0**_HALVINGS)
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        is_over = load(chosen := choose(middle / (1 - middle))) > 1
        low, over = np.where(is_over, middle, low), np.where(is_over, chosen, over)
        high, under = np.where(is_over, high, middle), np.where(is_over, under, chosen)
    part = np.clip((1 - load(under)) / np.maximum(load(over) - load(under), 1e-12), 0, 1)
    mixed: Array = under + part * (over - under)
    return mixed
