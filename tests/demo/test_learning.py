import pytest

from tandem.cloud.status import STATUS_KEY, LoopStatus, WindowSummary
from tandem.demo.learning import Learning
from tandem.storage.opening import open_store


@pytest.mark.parametrize(
    ("verdicts", "window_s", "taken"),
    [
        ("++++", 1, 3),
        ("+--+++", 1, 4),
        ("-------", 1, 6),
        ("+-+", 20, 3),
        ("+--+", 20, 3),
        ("+-+", 100, 2),
        ("---+", 100, 3),
    ],
)
def test_the_cloud_goes_on_while_a_window_is_wanted_and_fits(tmp_path, verdicts, window_s, taken):
    said, store = [], open_store(str(tmp_path))
    status = LoopStatus(activity="labelling window 1")
    learning = Learning(tmp_path, 1, said.append, lambda: window_s * len(status.windows))
    for number, verdict in enumerate(verdicts + "+", 1):
        store.put(STATUS_KEY, status.model_dump_json().encode())
        learning.catch_up()
        window = WindowSummary(number=number, bundle=f"b{number}", ap50=0.5, passed=verdict == "+", reason="Too low.")
        status.windows.append(window)
    assert learning.is_over and len(learning.windows) == taken
    assert sum("refused" in each and "Too low." in each for each in said) == verdicts[:taken].count("-")
