"""Sums up a window."""

from tandem.cloud.learning import Material, Outcome
from tandem.cloud.ledger import Window
from tandem.cloud.own_classes import LEAST_AGREEMENT
from tandem.cloud.status import WindowReport, WindowSummary, report_key
from tandem.cloud.windows import amount, by_vehicle
from tandem.storage.store import Store


def report_on(window: Window, material: Material, outcome: Outcome | Exception, training_s: float) -> WindowReport:
    """The report of a window that gave a candidate, or an error in place of one."""
    parent = material.parent.id if material.parent else None
    if isinstance(outcome, Exception):
        summary, gate = WindowSummary(number=window.number, parent=parent, reason=str(outcome)), []
    else:
        verdict = outcome.verdict
        lines = {name: _own_class(name, ap50) for name, ap50 in outcome.agreement.items()}
        unlearnt = [
            lines[name] for name, ap50 in outcome.agreement.items() if ap50 is not None and ap50 < LEAST_AGREEMENT
        ]
        summary = WindowSummary(
            number=window.number,
            bundle=outcome.candidate.id,
            parent=parent,
            ap50=verdict.ap50,
            parent_ap50=verdict.current_ap50,
            passed=verdict.passed and not unlearnt,
            reason=unlearnt[0] if unlearnt else f"Decided by {verdict.reason().partition(': ')[2]}",
            large_tail=outcome.large_tail,
        )
        gate = [*verdict.describe().splitlines()[1:], *lines.values()]
    new_held, old_held = (sum(each.held_out for each in group) for group in (material.new, material.earlier))
    return WindowReport(
        summary=summary,
        vehicles={key: amount(names) for key, names in by_vehicle(each.name for each in window.parts).items()},
        skipped=window.skipped,
        set_aside=window.set_aside,
        cut_short=window.cut_short,
        frames={
            "new to train on": len(material.new) - new_held,
            "new held out": new_held,
            "replayed": len(material.earlier) - old_held,
            "older held out": old_held,
            "human-labelled": len(material.human),
        },
        labelling_s=window.labelling_s,
        training_s=training_s,
        gate="\n".join(gate),
    )


def save_report(store: Store, report: WindowReport) -> None:
    """As text, and as JSON."""
    store.put(report_key(report.summary.number, "txt"), f"{report.describe()}\n".encode())
    store.put(report_key(report.summary.number), report.model_dump_json(indent=1).encode())


def _own_class(name: str, ap50: float | None) -> str:
    subject = f"The class {name}, which the oracle doesn't know,"
    if ap50 is None:
        return f"{subject} is not judged: the bundle that brought it is sure of none in these frames."
    return f"{subject} has AP50 {ap50:.2f} against the bundle that brought it (needs {LEAST_AGREEMENT})."
