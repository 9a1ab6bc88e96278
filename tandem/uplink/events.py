"""Hard braking and sharp turns, from odometry or an IMU. Both have x forward and z up, as in REP 103."""

import math

from tandem.uplink.settings import EventSettings

BRAKING, TURNING = "hard_braking", "sharp_turn"

_SMOOTHING_S = 0.25  # long enough to pass over a kerb or a pothole
_TILT_S = 10.0  # what lasts longer is gravity, through a slope or a leaning mount
_GAP_S = 1.0
_QUIET_S = 2.0  # one manoeuvre is one event
_MAX_MPS2 = 30.0  # no vehicle does more: the odometry was reset


class _Mean:
    def __init__(self, over_s: float, value: float = 0.0) -> None:
        self._over_s = over_s
        self._value = value

    def add(self, value: float, step_s: float) -> float:
        self._value += (1 - math.exp(-step_s / self._over_s)) * (value - self._value)
        return self._value


class Manoeuvres:
    """Watches one sensor. Each method returns the event that a reading starts, or nothing. Times are the sensor's."""

    def __init__(self, settings: EventSettings) -> None:
        self._settings = settings
        self._last_s = math.inf
        self._speed_mps = 0.0
        self._restart(0.0, 0.0)

    def odometry(self, forward_mps: float, yaw_radps: float, time_s: float) -> str:
        """Takes a speed, which is negative in reverse."""
        if not math.isfinite(forward_mps + yaw_radps) or time_s == self._last_s:
            return ""
        step_s, gain_mps = time_s - self._last_s, abs(forward_mps) - self._speed_mps
        self._last_s, self._speed_mps = time_s, abs(forward_mps)
        # Readings may come in bursts, so the bound allows for a stamp that is a little off.
        if not 0 < step_s <= _GAP_S or abs(gain_mps) > _MAX_MPS2 * max(step_s, _SMOOTHING_S / 2):
            self._restart(0.0, 0.0)
            return ""
        return self._judge(gain_mps / step_s, forward_mps * yaw_radps, yaw_radps, step_s)

    def imu(self, forward_mps2: float, sideways_mps2: float, yaw_radps: float, time_s: float) -> str:
        """Takes accelerations that may include gravity."""
        if not math.isfinite(forward_mps2 + sideways_mps2 + yaw_radps) or time_s == self._last_s:
            return ""
        step_s, self._last_s = time_s - self._last_s, time_s
        if not 0 < step_s <= _GAP_S:
            self._restart(forward_mps2, sideways_mps2)
            return ""
        self._level_s += step_s
        # At first the tilt is the plain mean, since one reading may be all vibration.
        weight_s = step_s * max(1.0, _TILT_S / self._level_s)
        forward_mps2 -= self._pitch.add(forward_mps2, weight_s)
        sideways_mps2 -= self._roll.add(sideways_mps2, weight_s)
        return self._judge(forward_mps2, sideways_mps2, yaw_radps, step_s)

    def _restart(self, forward_mps2: float, sideways_mps2: float) -> None:
        self._pitch, self._roll = _Mean(_TILT_S, forward_mps2), _Mean(_TILT_S, sideways_mps2)
        self._level_s = 0.0
        self._forward, self._sideways, self._yaw = (_Mean(_SMOOTHING_S) for _ in range(3))
        self._seen_s = dict.fromkeys((BRAKING, TURNING), -math.inf)

    def _judge(self, forward_mps2: float, sideways_mps2: float, yaw_radps: float, step_s: float) -> str:
        brakes = self._forward.add(forward_mps2, step_s) < -self._settings.braking_mps2
        corners = abs(self._sideways.add(sideways_mps2, step_s)) > self._settings.cornering_mps2
        spins = abs(self._yaw.add(yaw_radps, step_s)) > self._settings.turning_radps
        started = ""
        for event, is_on in ((TURNING, corners or spins), (BRAKING, brakes)):
            if is_on:
                if self._last_s - self._seen_s[event] > _QUIET_S:
                    started = event
                self._seen_s[event] = self._last_s
        return started
