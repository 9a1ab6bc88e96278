"""What a plain JPEG achieves, and how much of each gain comes from the payload and how much from the selector."""

from __future__ import annotations

from collections.abc import Iterator

from tandem.reports.charts import Axis, Bars, Series
from tandem.reports.page import Block, Finding, Plot, Table
from tandem.studies.display import ACCURACY, LATENCY, REWARD, listed, methods_table, series_of
from tandem.studies.fleet.experiments import PADDED, PAYLOADS, PUBLISHED
from tandem.studies.fleet.study import Study
from tandem.studies.fleet.subjects import PADDED_BYTES
from tandem.studies.fleet.views import Methods, best_of, network_rows, point
from tandem.studies.intervals import estimate
from tandem.studies.rows import Row, Rows

_HEADINGS = ("float32 only", "and entropy-coded", "and JPEG")
_STORED_QUALITY = 75  # of the pictures behind the shipped profiles


def jpeg_finding(study: Study) -> Finding | None:
    """Whether the padded JPEG beats the paper's method and its baselines, wherever they met."""
    settings: dict[object, list[Row]] = {}
    for row in study.rows:
        settings.setdefault((row.experiment, *row.setting.values()), []).append(row)
    if not (met := [named for each in settings.values() if PADDED in (named := Rows(each).by("method"))]):
        return None

    def wins(figure: str, sign: int) -> int:
        return sum(
            all(sign * (each[PADDED].mean(figure) - each[name].mean(figure)) > 0 for name in PUBLISHED) for each in met
        )

    behind = max(max(each[name].mean("accuracy") for name in PUBLISHED) - each[PADDED].mean("accuracy") for each in met)
    sentences = [
        f"That is by the paper's reward, against {listed(PUBLISHED)}. It is quicker than all of them in "
        f"{wins('latency_ms', -1)} and more accurate than all in {wins('accuracy', 1)}"
        + (f", and at most {100 * behind:.2f} points behind the most accurate." if behind > 0 else ".")
    ]
    if methods := network_rows(study.rows):
        told = [f"{name} {point(methods[name])}" for name in ("maddpg", "tandem")]
        sentences.append(f"With VGG-16, accuracy first, it gets {point(methods[PADDED])}, {listed(told)}.")
        if study.subjects["vgg16"].is_shipped:
            sentences.append(
                f"These pictures were already JPEGs of quality {_STORED_QUALITY}, which favours that quality and "
                f"higher ones. At quality 50 it gets {point(methods['server_jpeg/q50'])}."
            )
    headline = (
        f"A {PADDED_BYTES}-byte JPEG beats every published method in {wins('reward', 1)} of {len(met)} settings of "
        "the classifiers."
    )
    return Finding(headline, sentences)


def jpeg_blocks(study: Study) -> Iterator[Block]:
    """Each quality beside the published methods."""
    if not (methods := network_rows(study.rows)):
        return
    subject = study.subjects["vgg16"]
    jpegs = {name: rows for name, rows in methods.items() if name.startswith("server_jpeg/")}
    rival = best_of(methods, PUBLISHED, "reward")
    winners = [name.partition("/")[2] for name in jpegs if jpegs[name].mean("reward") > methods[rival].mean("reward")]
    verdict = f"these have more: {listed(winners)}" if winners else "no JPEG has more"
    yield (
        f"The vehicle sends each picture as a JPEG, and chooses nothing. {PADDED} is the highest quality, "
        f"{max(subject.jpeg_qualities().values())}, counted as at least {PADDED_BYTES} bytes. Of the published methods "
        f"{rival} has the highest reward, and {verdict}. Times come from FLOPs, as in the paper, so "
        "neither JPEG nor entropy coding takes any."
    )
    if subject.is_shipped:
        yield (
            f"The copy of CIFAR-10 behind these profiles was itself stored as JPEG at quality {_STORED_QUALITY}. So "
            "that quality loses almost nothing here, higher ones have no finer detail to keep, and lower ones compress "
            "a second time. On the original pictures the JPEG rows may differ."
        )
    shown = {name: methods[name] for name in PUBLISHED} | jpegs | {"tandem": methods["tandem"]}
    yield methods_table("VGG-16, accuracy first", shown, (LATENCY, ACCURACY, REWARD), marked=[PADDED])


def coder_finding(study: Study) -> Finding | None:
    """Where `tandem`'s gain over the published MADDPG comes from."""
    if not (methods := study.rows.where(experiment="coder").by("method")):
        return None
    chain = _chain(study, methods, "tandem")
    start, own, coded, end = (each.mean("reward") for each in chain)
    sentence = (
        f"maddpg gets {point(chain[0])}. tandem gets {point(chain[1])} with the same float32 payloads, "
        f"{point(chain[2])} with entropy-coded ones too, and {point(chain[3])} with JPEG as well."
    )
    return Finding(
        f"On VGG-16, tandem's reward differs from maddpg's by {end - start:+.3f}: {own - start:+.3f} from the "
        f"selector, {coded - own:+.3f} from the entropy coder and {end - coded:+.3f} from JPEG.",
        [sentence],
    )


def coder_blocks(study: Study) -> Iterator[Block]:
    """Each selector with each set of payloads."""
    if not (methods := study.rows.where(experiment="coder").by("method")):
        return
    selectors = list(dict.fromkeys(name.partition("/")[0] for name in methods))
    yield (
        "VGG-16 at 150 tasks a second, accuracy first. Each selector gets the paper's float32 payloads, autoencoders "
        "included; then Tandem's entropy-coded ones too; then JPEG as well. MADDPG and EdgeML learn anew for each set."
    )
    for figure in (LATENCY, ACCURACY):
        series: list[Series] = []
        for payloads, heading in zip(PAYLOADS, _HEADINGS, strict=True):
            estimates = [methods[f"{name}/{payloads}"].estimate(figure.field) for name in selectors]
            series.append(series_of(heading, dict(enumerate(estimates)), figure.scale))
        title = f"{figure.heading.partition(',')[0]} by selector and payloads"
        yield Plot(Bars(title, Axis(figure.heading), selectors, series, f"{{:.{2 if figure.log else 1}f}}"))
    lines = []
    for name in selectors:
        start, own, coded, end = (each.runs("reward") for each in _chain(study, methods, name))
        gains = (end - start, own - start, coded - own, end - coded)
        lines.append((name, *(estimate(each).shown(3) for each in gains)))
    origin = "the comparison of networks" if network_rows(study.rows) else "this experiment, with float32 only"
    yield Table(
        [("Gain in reward", "In all", "From the selector", "From the entropy coder", "From JPEG"), *lines],
        f"Each gain is over the maddpg of {origin}, whose reward is {REWARD.of(_chain(study, methods, 'maddpg')[0])}. "
        "The three parts add up, in that order. maddpg's own first part is what any shorter training here costs it.",
        ["tandem"],
    )


def _chain(study: Study, methods: Methods, selector: str) -> list[Rows]:
    """The published MADDPG with its longest training, and then a selector with more and more payloads."""
    published = network_rows(study.rows).get("maddpg") or methods["maddpg/float32"]
    return [published, *(methods[f"{selector}/{each}"] for each in PAYLOADS)]
