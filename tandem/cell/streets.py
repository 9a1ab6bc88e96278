"""Manhattan mobility: vehicles drive along a square grid, and may turn at each crossing."""

import numpy as np

from tandem.cell.settings import CellSettings
from tandem.core.frame import Array

_TURNS = ((1, 0.5), (1j, 0.25), (-1j, 0.25))  # straight on, left and right, each with its chance
_DRAWS = 251  # a vehicle's chances repeat after so many crossings
_SPEED_SPREAD = 0.2


class Streets:
    """Places and headings are complex numbers. A route depends on neither the other vehicles nor the time steps."""

    def __init__(self, settings: CellSettings, random: np.random.Generator) -> None:
        self._last, self._spacing_m = settings.streets - 1, settings.street_spacing_m
        draws = random.random((settings.vehicles, 5 + _DRAWS))
        (x, y, heading, progress, speed), self._draws = draws[:, :5].T, draws[:, 5:]
        self._crossing = np.floor(x * settings.streets) + 1j * np.floor(y * settings.streets)  # the last one passed
        self._heading = np.array([1, 1j, -1, -1j])[(4 * heading).astype(int)]
        self._progress = progress.copy()  # towards the next crossing, from 0 to 1
        self._speeds = 1 + _SPEED_SPREAD * (2 * speed - 1)
        self._passed = [0] * settings.vehicles
        for vehicle in range(settings.vehicles):
            self._turn(vehicle)

    @property
    def places_m(self) -> Array:
        """From the middle of the grid."""
        places: Array = self._crossing + self._heading * self._progress - self._last * (0.5 + 0.5j)
        return places * self._spacing_m

    def drive(self, distance_m: float) -> None:
        """Moves on by what a vehicle of mean speed covers."""
        self._progress += self._speeds * (distance_m / self._spacing_m)
        for vehicle in (self._progress >= 1).nonzero()[0].tolist():
            while self._progress[vehicle] >= 1:
                self._progress[vehicle] -= 1
                self._crossing[vehicle] += self._heading[vehicle]
                self._turn(vehicle)

    def _turn(self, vehicle: int) -> None:
        here, heading = complex(self._crossing[vehicle]), complex(self._heading[vehicle])
        ways = [(heading * turn, chance) for turn, chance in _TURNS if self._is_inside(here + heading * turn)]
        draw = self._draws[vehicle, self._passed[vehicle] % _DRAWS] * sum(chance for _, chance in ways)
        self._passed[vehicle] += 1
        for way, chance in ways:
            self._heading[vehicle] = way
            if (draw := draw - chance) < 0:
                break

    def _is_inside(self, crossing: complex) -> bool:
        return 0 <= crossing.real <= self._last and 0 <= crossing.imag <= self._last
