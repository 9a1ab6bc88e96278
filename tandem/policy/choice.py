"""From requirements to the selector that meets them."""

from tandem.policy.auto import AutoSelector
from tandem.policy.fixed import FixedSelector
from tandem.policy.ladder import Ladder
from tandem.policy.selector import Selector


def selector_for(ladder: Ladder) -> Selector:
    """The selector that the ladder's requirements ask for."""
    return FixedSelector(ladder) if ladder.requirements.strategy else AutoSelector(ladder)
