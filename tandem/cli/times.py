"""Times as people type them. Neither a zone nor the order of day and month is ever guessed."""

import re
import time
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from tandem.core.errors import InputError
from tandem.storage.layout import END_OF_TIME_MS

_AGO = re.compile(r"([0-9]{1,6}(?:\.[0-9]+)?) ?(s|sec|second|m|min|minute|h|hr|hour|d|day|w|week)s? ago")
_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_UNIX = re.compile(r"@?([0-9]{9,10}(?:\.[0-9]+)?)")
_MOMENT = re.compile(
    r"(?P<day>[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{1,2} [a-z]+ [0-9]{4}|[a-z]+ [0-9]{1,2} [0-9]{4}|[a-z]+day)"
    r"(?:[t ](?P<hour>[0-9]{1,2})(?::(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?P<fraction>\.[0-9]+)?)?)?"
    r" ?(?P<half>[ap]m\b)?)? ?(?P<zone>[a-z+-][\w/+:-]*)?",
    re.IGNORECASE,
)
_OFFSET = re.compile(r"(?:utc|gmt)?([+-])([01]?[0-9])(?::?([0-5][0-9]))?")
_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_DAYS_BACK = {"today": 0, "yesterday": 1}


def span_ms(start: str, end: str, zone: str) -> tuple[int, int]:
    """Unix milliseconds from the start of `start` to the end of `end`. One that is empty sets no bound."""
    return _bounds_ms(start, zone)[0] if start else 0, _bounds_ms(end, zone)[1] if end else END_OF_TIME_MS


def describe_span(start_ms: int, end_ms: int) -> str:
    """The span in UTC, for a sentence."""
    start, end = (time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(each // 1000)) for each in (start_ms, end_ms))
    return f"from {start if start_ms else 'the first'} to {end if end_ms < END_OF_TIME_MS else 'the last'}"


def _bounds_ms(typed: str, zone: str) -> tuple[int, int]:
    """The first and last millisecond of the day, hour, minute or second that the text names."""
    text = " ".join(typed.replace(",", " ").split())
    if found := _AGO.fullmatch("0s ago" if text.lower() == "now" else text.lower()):
        moment_ms = max(0, round((time.time() - float(found[1]) * _UNIT_S[found[2][0]]) * 1e3))
        return moment_ms, moment_ms
    if found := _UNIX.fullmatch(text):
        return round(float(found[1]) * 1e3), round(float(found[1]) * 1e3) + 999 * ("." not in text)
    try:
        if not (found := _MOMENT.fullmatch(text)):
            raise ValueError("not a time")
        place = _zone(found["zone"] or zone, typed)
        first, last = _wall_times(found, place)
        return _unix_ms(first, place, typed), _unix_ms(last, place, typed)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"Can't read the time {typed!r}. Write it like '2027-03-01 14:00Z', '1 Mar 2027 2pm +01:00' or '2h ago'."
        ) from error


def _wall_times(found: re.Match[str], place: tzinfo | None) -> tuple[datetime, datetime]:
    hour = int(found["hour"] or 0)
    if found["half"]:
        if not 1 <= hour <= 12:
            raise ValueError("not an hour")
        hour = hour % 12 + 12 * (found["half"].lower() == "pm")
    first = _day(found["day"].lower(), place).replace(
        hour=hour, minute=int(found["minute"] or 0), second=int(found["second"] or 0), microsecond=0
    )
    first += timedelta(seconds=float(found["fraction"] or 0))
    lengths_s = {"fraction": 1e-3, "second": 1, "minute": 60, "hour": 3600, "day": 86400}
    return first, first + timedelta(seconds=next(each for unit, each in lengths_s.items() if found[unit]) - 1e-3)


def _day(text: str, place: tzinfo | None) -> datetime:
    if text in _DAYS_BACK:
        return datetime.now(place).replace(tzinfo=None, fold=0) - timedelta(days=_DAYS_BACK[text])
    for layout in _DAYS:
        with suppress(ValueError):
            return datetime.strptime(re.sub("[-/.]", " ", text), layout)  # noqa: DTZ007 (the zone comes later)
    raise ValueError("not a day")


def _zone(name: str, typed: str) -> tzinfo | None:
    """None is this machine's. Abbreviations such as CST are refused, since they name several zones."""
    if name.lower() in ("z", "utc", "gmt"):
        return timezone.utc
    if name.lower() == "local":
        return None
    if found := _OFFSET.fullmatch(name.lower()):
        return timezone(int(f"{found[1]}1") * timedelta(hours=int(found[2]), minutes=int(found[3] or 0)))
    if "/" in name:
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(name)
    fault = f"is in {name!r}, which is not a zone that Tandem knows" if name else "names no time zone"
    raise InputError(f"The time {typed!r} {fault}. End it in Z or +02:00, or give --zone UTC, local or Europe/Berlin.")


def _unix_ms(wall: datetime, place: tzinfo | None, typed: str) -> int:
    early_s, late_s = (wall.replace(tzinfo=place, fold=fold).timestamp() for fold in (0, 1))
    if early_s != late_s:
        raise InputError(f"The clocks changed at {typed!r}, so it came twice or never. Give its offset, as in +02:00.")
    return min(max(0, round(early_s * 1e3)), END_OF_TIME_MS)
