"""The state of an unfinished run: one safetensors file beside the bundle that it will become."""

import logging
from collections.abc import Mapping
from pathlib import Path

import safetensors
from pydantic import BaseModel, ValidationError
from torch import Tensor

from tandem.core.files import replace_durably
from tandem.models.bottleneck import Bottleneck
from tandem.models.staged import StagedModel
from tandem.training.weights import stored, weights_of

_log = logging.getLogger(__name__)


class RunState(BaseModel):
    """How far a run has come."""

    format: int = 1
    job: str  # names the inputs and settings; another job's checkpoint is not resumed
    frames: int = 0  # that were labelled
    minutes: float = 0.0  # that were asked for
    spent_s: float = 0.0  # on fitting
    done: dict[str, float] = {}  # the share of each phase


class Checkpoint:
    """Holds a new state, or the one that an interrupted run of the same job left."""

    def __init__(self, out: Path, job: str) -> None:
        out = out.resolve()
        self._path = out.with_name(f"{out.name}.partial")
        self.state = RunState(job=job)
        self.weights: dict[str, Tensor] = {}
        if not self._path.exists():
            return
        try:
            with safetensors.safe_open(self._path, "pt") as file:
                state = RunState.model_validate_json((file.metadata() or {})["state"])
                if (state.format, state.job) == (self.state.format, job):
                    self.state, self.weights = state, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
                    return
            _log.warning("%s is from other inputs or settings, so training starts afresh.", self._path)
        except (safetensors.SafetensorError, ValidationError, KeyError):
            _log.warning("%s is damaged, so training starts afresh.", self._path)

    def save(self, model: StagedModel, bottlenecks: Mapping[str, Bottleneck]) -> None:
        """Replaces the file in one step, so an interruption leaves the old state or the new."""
        replace_durably(self._path, stored(weights_of(model, bottlenecks), {"state": self.state.model_dump_json()}))

    def remove(self) -> None:
        """Ends the run."""
        self._path.unlink(missing_ok=True)
