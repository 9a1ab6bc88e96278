"""Algorithm 1, on any candidates and on a bundle's measured strategies."""

import pytest

from tandem.core.errors import InputError
from tandem.studies.compression_search import search_bundle, thinnest
from tandem.studies.measured import shipped_detector


def test_the_search_stops_at_the_first_candidate_that_reaches_the_threshold():
    rewards, run = {1: 20, 2: 66, 3: 50, 4: 70}, []
    assert thinnest(rewards, lambda each: run.append(each) or rewards[each], 65) == 2
    assert run == [1, 2]
    assert thinnest(rewards, rewards.get, 71) is None


@pytest.mark.parametrize("share", [0.5, 0.95, 1.0])
def test_a_detector_gets_the_fewest_bytes_that_keep_its_accuracy_at_each_split(share):
    detector = shipped_detector()
    rows = detector.validation.strategies
    found = search_bundle(detector.manifest, detector.validation, share)
    assert len({each.split for each in found}) > 1
    for each in found:
        assert [rows[name].bytes for name in each.tried] == sorted(rows[name].bytes for name in each.tried)
        keeping = [name for name in each.tried if rows[name].accuracy >= share * each.unsplit]
        assert keeping == ([each.chosen.name] if each.chosen else [])


def test_a_share_out_of_range_or_an_unmeasured_bundle_is_refused():
    detector = shipped_detector()
    with pytest.raises(InputError, match="share of 98"):
        search_bundle(detector.manifest, detector.validation, 98)
    with pytest.raises(InputError, match="never measured"):
        search_bundle(detector.manifest, detector.validation.model_copy(update={"frames": 0}), 0.9)
