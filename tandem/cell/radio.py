"""From a vehicle's place to its data rate: Hata's path loss, 3GPP's modulation and coding, and NR's numerology."""

import math

import numpy as np

from tandem.cell.settings import CellSettings
from tandem.core.frame import Array

# 3GPP TS 38.214, table 5.2.2.1-2, from CQI 1: bits a symbol, and the code rate in 1024ths.
_SCHEMES = (
    *((2, rate) for rate in (78, 120, 193, 308, 449, 602)),
    *((4, rate) for rate in (378, 490, 616)),
    *((6, rate) for rate in (466, 567, 666, 772, 873, 948)),
)
EFFICIENCIES = np.array([bits * rate / 1024 for bits, rate in _SCHEMES])
BLOCK_SYMBOLS_PER_S = 12 * 28_000  # subcarriers 30 kHz apart
_SHANNON_GAP_DB = 3.0  # the table has no thresholds, so a scheme is used this far above Shannon's limit
_LEAST_SNRS = (2 ** EFFICIENCIES[1:] - 1) * 10 ** (_SHANNON_GAP_DB / 10)  # the first serves however weak the signal

_CARRIER_MHZ = 1500.0  # the highest that Hata fitted
_MAST_M, _VEHICLE_M = 30.0, 1.5
_MAST_GAIN_DB, _NOISE_FIGURE_DB = 18.0, 4.0
_BLOCK_NOISE_DBM = -174 + 10 * math.log10(12 * 30e3) + _NOISE_FIGURE_DB


def path_loss_db(distance_m: Array, carrier_mhz: float = _CARRIER_MHZ) -> Array:
    """Hata's median loss in a medium city."""
    carrier, mast = math.log10(carrier_mhz), math.log10(_MAST_M)
    antenna_db = (1.1 * carrier - 0.7) * _VEHICLE_M - (1.56 * carrier - 0.8)
    at_1_km_db = 69.55 + 26.16 * carrier - 13.82 * mast - antenna_db
    loss_db: Array = at_1_km_db + (44.9 - 6.55 * mast) * np.log10(np.maximum(distance_m, _MAST_M) / 1e3)
    return loss_db


def mean_snr(places_m: Array, settings: CellSettings) -> Array:
    """The signal over the noise at the mast, before fading."""
    loss_db = path_loss_db(np.abs(places_m - settings.mast_distance_m))
    snr: Array = 10 ** ((settings.block_dbm + _MAST_GAIN_DB - _BLOCK_NOISE_DBM - loss_db) / 10)
    return snr


def whole_cell_bps(snr: Array, settings: CellSettings) -> Array:
    """The rate of a vehicle that has all the blocks."""
    if settings.link_mbps:
        return np.full(snr.shape, settings.link_mbps * 1e6)
    return _efficiencies(snr) * (settings.blocks * BLOCK_SYMBOLS_PER_S)


def fading_logs(snr: Array, settings: CellSettings) -> tuple[Array, Array]:
    """The mean and the deviation of the logarithm of a faded rate over the unfaded one."""
    if not settings.fading or settings.link_mbps:
        return np.zeros(len(snr)), np.zeros(len(snr))
    chances = -np.diff(np.exp(-_LEAST_SNRS / snr[:, None]), prepend=1, append=0)  # [vehicle, scheme]
    logs = np.log(EFFICIENCIES / _efficiencies(snr)[:, None])
    means = (chances * logs).sum(1)
    return means, np.sqrt((chances * (logs - means[:, None]) ** 2).sum(1))


def _efficiencies(snr: Array) -> Array:
    efficiencies: Array = EFFICIENCIES[_LEAST_SNRS.searchsorted(snr, "right")]
    return efficiencies
