"""Just enough of H.264's syntax to send only what is needed, and to know a picture's size before decoding it."""

from tandem.core.errors import PayloadError

START = b"\0\0\1"
KEY_UNITS, LATER_UNITS = [7, 8, 5], [1]  # two parameter sets and an IDR slice; a plain slice
_SEI = 6
_HIGH_PROFILE = 100
_PLAIN_PROFILES = (66, 77)  # baseline and main, whose header says nothing of colour
_BLOCK_PX = 16
_MOST_REFERENCES = 4
_HEAD_BYTES = 24


def without_notes(access_unit: bytes) -> bytes:
    """An encoder's output with no SEI, in which x264 writes 600 bytes of its settings, and no first start code."""
    return START.join(unit.rstrip(b"\0") for unit in access_unit.split(START)[1:] if unit[0] & 0x1F != _SEI)


def check_units(body: bytes, is_key: bool, size: tuple[int, int]) -> None:
    """PayloadError unless this is one 8-bit 4:2:0 picture, and a key frame declares that size and few references.

    FFmpeg allocates its tables from the declared size before it looks at its own `max_pixels`.
    """
    units = body.split(START, len(KEY_UNITS))
    if [unit[0] & 0x1F if unit else 0 for unit in units] != (KEY_UNITS if is_key else LATER_UNITS):
        raise PayloadError("The payload is not one frame of H.264.")
    if is_key and _declared_blocks(units[0]) != tuple(-(-side // _BLOCK_PX) for side in size):
        raise PayloadError("The payload is not low-latency H.264 of {}x{} pixels.".format(*size))


def _declared_blocks(sequence: bytes) -> tuple[int, int] | None:
    """The width and height in a sequence parameter set (H.264, 7.3.2.1.1); None for a kind that isn't sent."""
    head = sequence[:_HEAD_BYTES].partition(b"\0\0\3")[0]  # no field that is read here needs an escape
    bits = iter("".join(f"{byte:08b}" for byte in head[4:]))

    def flag() -> int:
        return int(next(bits))

    def number() -> int:
        zeros = 0
        while not flag():
            zeros += 1
        return int("1" + "".join([next(bits) for _ in range(zeros)]), 2) - 1

    try:
        number()  # the set's id
        if head[1] == _HIGH_PROFILE:
            if (number(), number(), number(), flag(), flag()) != (1, 0, 0, 0, 0):  # 4:2:0, 8 bits, no matrices
                return None
        elif head[1] not in _PLAIN_PROFILES:
            return None
        _, order, references, _, width, height = number(), number(), number(), flag(), number(), number()
        is_plain = order == 2 and references <= _MOST_REFERENCES and flag()  # shown as decoded, and not interlaced
    except StopIteration:
        return None
    return (width + 1, height + 1) if is_plain else None
