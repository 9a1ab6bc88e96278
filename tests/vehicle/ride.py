"""A real vehicle that is shown one frame at a time."""

import itertools

from tandem.core.frame import Frame
from tandem.vehicle.driver import Vehicle
from tests.edge.serving import eventually
from tests.policy.toy import picture


class Ride:
    def __init__(self, settings, requirements):
        self.outcomes, self._numbers = [], itertools.count()
        self.vehicle = Vehicle(settings, requirements, self.outcomes.append)

    def show(self, image=None, stamp_ns=0):
        number = next(self._numbers)
        self.vehicle.submit(Frame(0, picture(2) + number % 7 if image is None else image, stamp_ns), number)
        eventually(lambda: len(self.outcomes) > number)
        assert [each.context for each in self.outcomes] == list(range(number + 1))
        return self.outcomes[-1]

    def until(self, answered_by, image=None):
        eventually(lambda: self.show(image).answered_by == answered_by)
        return self.outcomes[-1]
