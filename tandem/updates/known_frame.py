"""A made-up picture, and a check that a model makes of it on this device what it did where it was published."""

import hashlib

import numpy as np

from tandem.core.errors import BundleError, TandemError
from tandem.core.frame import Array, Image
from tandem.runtime.model import Model
from tandem.updates.release import Expected, KnownFrame

_SEED = "known frame 1"
_SHAPES = 48
_VALUES = 256  # that are kept of each tensor
_OUTLIERS = 1 / 64  # of them don't count: a gate or a rounding on its edge may fall either way
_SHARE_OF_SPREAD = 0.5
_SHARE_OF_SIZE = 0.02  # bfloat16 keeps 8 bits of a value, however little the values spread
_TIMES_GRAIN = 2.0  # a model may differ by this many times what other grain in the picture does to it


def picture(seed: str, width: int, height: int, grain: int = 0) -> Image:
    """Shaded, grainy rectangles and ellipses. Only integers go into it, so it is the same on every machine."""
    y, x = np.mgrid[:height, :width]
    image = np.stack([60 + 120 * y // height, 80 + 90 * x // width, 190 - 120 * y // height], -1)
    for number, shape in enumerate(_numbers(seed, _SHAPES * 7, "u1").reshape(-1, 7).tolist()):
        across, down = x - shape[0] * width // 256, y - shape[1] * height // 256
        half_width, half_height = 2 + shape[2] * width // 2048, 2 + shape[3] * height // 1280
        if number % 2:
            inside = (abs(across) < half_width) & (abs(down) < half_height)
        else:
            inside = (across * half_height) ** 2 + (down * half_width) ** 2 < (half_width * half_height) ** 2
        image[inside] = np.array(shape[4:]) + (24 * down[inside] // half_height)[:, None]
    image += _numbers(f"{seed} grain {grain}", image.size, "u1").reshape(image.shape) % 7 - 3
    return np.asarray(image.clip(0, 255), np.uint8)


def record(model: Model) -> KnownFrame:
    """What a whole model makes of the picture. BundleError if it can't run, or gives what isn't finite."""
    plain, grainy = _results(model, _SEED), _results(model, _SEED, grain=1)
    return KnownFrame(seed=_SEED, results={name: tuple(map(_expected, plain[name], grainy[name])) for name in plain})


def check(model: Model, known: KnownFrame | None) -> None:
    """Runs every graph and coder that the model holds. BundleError if one fails, or strays from what is known."""
    results = _results(model, known.seed if known else _SEED)
    if known is None:
        return
    for name, groups in results.items():
        wanted = known.results.get(name, ())
        if [len(each) for each in groups] != [len(each.values) for each in wanted]:
            raise BundleError(f"On the known frame, {name} has another shape than the one that was published.")
        for found, expected in zip(groups, wanted, strict=True):
            if (off := _distance(found, np.array(expected.values))) > expected.tolerance:
                raise BundleError(
                    f"On the known frame, {model.engine.name} gives wrong results for {name}: "
                    f"they are off by {off:.3g}, and {expected.tolerance:.3g} is allowed."
                )


def _results(model: Model, seed: str, grain: int = 0) -> dict[str, list[Array]]:
    manifest, held = model.manifest, model.bundle.parts
    work = model.begin(model.task.example(picture(seed, manifest.task.width, manifest.task.height, grain)))
    answers = {each.tail or each.exit for each in manifest.strategies} if manifest.task.kind == "detect" else set()
    results = {}
    try:
        for name in manifest.graphs:
            if all(manifest.graphs[step].part in held for step in manifest.graphs_for(name)):
                if not np.isfinite(tensor := work.tensor(name)).all():
                    raise BundleError(f"On the known frame, {model.engine.name} gives NaN or infinity for {name}.")
                results[name] = [_some(each, seed) for each in (_of_boxes(tensor) if name in answers else [tensor])]
        for strategy in manifest.strategies:
            if set(manifest.edge_steps(strategy)) & set(manifest.graphs) <= set(results):
                work.answer(strategy)
            else:
                work.encode(strategy)
    except TandemError as error:
        raise BundleError(str(error)) from error
    except Exception as error:  # the runtimes' errors share no narrower base
        cause = (str(error).strip() or type(error).__name__).splitlines()[-1]
        raise BundleError(f"On the known frame, the model fails under {model.engine.name}: {cause}") from error
    return results


def _of_boxes(tensor: Array) -> list[Array]:
    """An exit's logits and its boxes, which have different units. A list may come in any order, so it is sorted."""
    logits, boxes = tensor[..., :-4], tensor[..., -4:]
    if tensor.ndim == 3:
        return [np.sort(logits, 1), np.sort(logits.max(2), 1), np.sort(boxes, 1)]
    return [logits, boxes]


def _some(tensor: Array, seed: str) -> Array:
    flat = tensor.reshape(-1)
    return (flat if flat.size <= _VALUES else flat[_numbers(seed, _VALUES, "<u4") % flat.size]).astype(np.float64)


def _expected(values: Array, grainy: Array) -> Expected:
    margins = (_SHARE_OF_SPREAD * values.std(), _SHARE_OF_SIZE * _rms(values), _TIMES_GRAIN * _distance(values, grainy))
    return Expected(values=tuple(float(f"{each:.4g}") for each in values), tolerance=max(*margins, 1e-3))


def _numbers(seed: str, count: int, kind: str) -> Array:
    stream = hashlib.shake_128(seed.encode()).digest(count * np.dtype(kind).itemsize)
    return np.frombuffer(stream, kind).astype(np.int64)


def _distance(values: Array, others: Array) -> float:
    return _rms(np.sort(abs(values - others))[: len(values) - int(len(values) * _OUTLIERS)])


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
