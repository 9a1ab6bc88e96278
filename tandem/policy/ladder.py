"""The strategies that a vehicle may use."""

from dataclasses import replace

from tandem.bundle.manifest import Manifest
from tandem.bundle.profile import Profile
from tandem.core.errors import InputError
from tandem.core.strategy import Strategy
from tandem.policy.requirements import Requirements

EQUAL_ACCURACY = 0.01  # a profile can't tell closer strategies apart
# A profile underrates pixels into a large model, by about this share of its errors. They are a second opinion, which
# shares no trunk with the exit. And all else was learnt beside the profile's frames, so it does worse further on.
_UNDERRATED_SHARE = 0.15


class Ladder:
    """A bundle's strategies, less those that the requirements or the lack of an edge rule out."""

    def __init__(
        self, manifest: Manifest, profile: Profile, requirements: Requirements, has_edge: bool, on_road: bool = True
    ) -> None:
        """InputError if the requirements name what the bundle lacks, or can't be met together.

        A simulator that scores by the profile is not `on_road`.
        """
        self.manifest = manifest
        self.profile = profile
        self.requirements = requirements
        self._on_road = on_road
        rungs = _held_to(requirements.max_exit, manifest) if requirements.max_exit else list(manifest.strategies)
        if name := requirements.strategy:
            if manifest.strategy(name).kind != "local" and not has_edge:
                raise InputError(f"The strategy {name} needs an edge server. Set edge to its HOST:PORT.")
            named = [each for each in rungs if each.name == name]
            if not named:
                raise InputError(f"The strategy {name} runs deeper than max_exit {requirements.max_exit}. Change one.")
            rungs = named + [each for each in rungs if each.kind == "local" and named[0].kind != "local"]
        self.rungs = tuple(each for each in rungs if has_edge or each.kind == "local")
        self.exits = tuple(each for each in self.rungs if each.kind == "local")
        self.carries = manifest.task.kind == "detect"  # whether an answer is of use to later frames
        self.steps = tuple(dict.fromkeys(step for each in self.rungs for step in manifest.vehicle_steps(each)))
        self.tail_ids = {each.name: manifest.tail_id(each) for each in self.rungs if each.kind != "local"}
        self._edge_accuracy = max((profile.strategies[name].accuracy for name in self.tail_ids), default=0.0)

    def edge_beats(self, exit_name: str) -> bool:
        """Whether some rung that offloads is measurably more accurate than an exit."""
        return self._edge_accuracy > self.profile.strategies[exit_name].accuracy + EQUAL_ACCURACY

    def expected_accuracy(self, rung: Strategy) -> float:
        """What a rung is worth against the others. One that the profile puts no higher than an exit stays there."""
        measured = self.profile.strategies
        accuracy, alone = measured[rung.name].accuracy, max(measured[each.name].accuracy for each in self.exits)
        is_second_opinion = self.carries and rung.kind == "pixels" and rung.tail not in self.manifest.exits
        if self._on_road and is_second_opinion and accuracy > alone + EQUAL_ACCURACY:
            return accuracy + _UNDERRATED_SHARE * (1 - accuracy)
        return accuracy


def nearest_ladder(
    manifest: Manifest, profile: Profile, requirements: Requirements, has_edge: bool
) -> tuple[Ladder, str]:
    """The ladder that comes nearest to the requirements, and what it does in place of those that it can't meet."""
    exits, unmet = manifest.exits, []
    if requirements.max_exit not in ("", *exits):  # it spares a weak vehicle, so the quickest exit is the safe one
        unmet.append(f"There is no exit {requirements.max_exit!r}, so the vehicle is held to {exits[0]}.")
        requirements = requirements.model_copy(update={"max_exit": exits[0]})
    try:
        ladder = Ladder(manifest, profile, requirements, has_edge)
    except InputError as error:
        unmet.append(f"{error} Until then the selector chooses.")
        ladder = Ladder(manifest, profile, requirements.model_copy(update={"strategy": ""}), has_edge)
    return ladder, " ".join(unmet)


def _held_to(max_exit: str, manifest: Manifest) -> list[Strategy]:
    """The strategies that need no more of the network than that exit does. Encoders aren't part of it."""
    exits = manifest.exits
    if max_exit not in exits:
        raise InputError(f"max_exit is {max_exit!r}, and the bundle has no such exit. Choose: {', '.join(exits)}.")
    allowed = exits[: exits.index(max_exit) + 1]
    too_deep = {graph for name in exits for graph in manifest.graphs_for(name)}
    too_deep -= {graph for name in allowed for graph in manifest.graphs_for(name)}
    held = [
        each if each.exit in allowed or each.kind == "local" else replace(each, exit=max_exit)
        for each in manifest.strategies
    ]
    return [each for each in held if too_deep.isdisjoint(manifest.vehicle_steps(each))]
