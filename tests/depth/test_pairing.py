from tandem.depth.pairing import Pairing, PairingSettings

MS = 10**6


def test_boxes_get_the_depth_of_their_own_frame_whichever_comes_first():
    pairing = Pairing(PairingSettings())
    for stamp in (0, 33, 66):
        pairing.add_depth(stamp * MS, stamp)
    pairing.add_boxes(33 * MS, "late", 0)
    pairing.add_boxes(80 * MS, "early", 0)
    assert pairing.take(0) == [("late", 33)]
    pairing.add_depth(81 * MS, 81)
    assert pairing.take(0.1) == [("early", 81)]


def test_stale_depth_is_never_used_and_boxes_stop_waiting():
    pairing = Pairing(PairingSettings())
    pairing.add_depth(0, "old")
    pairing.add_boxes(100 * MS, "boxes", 0)
    assert (pairing.take(1), pairing.unpaired) == ([], 1)


def test_a_clock_that_starts_again_forgets_the_earlier_depth():
    pairing = Pairing(PairingSettings())
    for stamp, depth in [(0, "first"), (100, "first"), (0, "second")]:
        pairing.add_depth(stamp * MS, depth)
    pairing.add_boxes(0, "boxes", 0)
    assert pairing.take(0) == [("boxes", "second")]
