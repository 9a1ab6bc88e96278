"""Makes releases, good and bad, and checks that no disk holds a half-written model."""

import json
import random
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from benchmarks.faults.journal import Journal, until
from tandem.bundle.folder import Bundle, digest
from tandem.storage.store import Store
from tandem.updates.publishing import Publisher

_UNKNOWN_FIELD = b"\xc2\x3e"  # of protobuf: number 1000, with a length. ONNX's readers pass over it.
_DOWNLOAD_S = 400
_WHOLE = "[0-9a-f]" * 64


class Releases:
    """Only a bundle that `allow` has named may run. The first of the `states` is the vehicle's."""

    def __init__(
        self, first: Bundle, store: Store, fleet: Path, states: Sequence[Path], journal: Journal, seed: int
    ) -> None:
        self.publisher = Publisher(store, fleet)
        self._first, self._journal, self._random = first, journal, random.Random(seed)
        self._state, *self._other_states = states
        self._coming, self._most_bytes = "", 0  # the part that is on its way
        self._allowed: dict[str, Bundle] = {}
        self.allow(first)

    def make(self, size_bytes: int) -> Bundle:
        """The first bundle, with that much ballast in its first exit, which no edge runs."""
        manifest = self._first.manifest
        name = manifest.exits[0]
        length = bytes((size_bytes >> shift & 127) | 128 * (shift < 28) for shift in range(0, 35, 7))
        part = self._first.parts[manifest.graphs[name].part] + _UNKNOWN_FIELD + length
        part += self._random.randbytes(size_bytes)
        graph = manifest.graphs[name].model_copy(update={"part": digest(part)})
        return self._first.changed([part], graphs=manifest.graphs | {name: graph})

    def allow(self, bundle: Bundle) -> None:
        """From now on it may run."""
        self._allowed[bundle.id] = bundle
        self._journal.note("allowed", bundle=bundle.id)

    def promote(self, size_bytes: int) -> Bundle:
        """A new bundle, which the fleet has released."""
        self.allow(bundle := self.make(size_bytes))
        self._coming, self._most_bytes = bundle.manifest.graphs[bundle.manifest.exits[0]].part, 0
        self.publisher.publish(bundle, {})
        self.publisher.promote(bundle.id)
        return bundle

    def runs(self, bundle: Bundle) -> bool:
        """Whether the vehicle last said so."""
        return self._journal["health"][-1].bundle == bundle.id

    def await_running(self, bundle: Bundle) -> None:
        """Waits until the vehicle runs it."""
        until("the release runs", lambda: self.runs(bundle), _DOWNLOAD_S)
        self.check()

    def parts(self, pattern: str = _WHOLE) -> list[Path]:
        """The files that the vehicle has downloaded."""
        return list(self._state.glob(f"updates/*/parts/{pattern}"))

    def downloaded_bytes(self) -> int:
        """Of the part that is on its way."""
        try:
            return sum(each.stat().st_size for each in self.parts(f"{self._coming}.partial"))
        except FileNotFoundError:
            return 0

    def await_downloaded(self, least_bytes: int) -> None:
        """Waits until the download has gone on, to that many bytes or more. It may never fall back."""
        least_bytes = max(least_bytes, self._most_bytes + 1)

        def has_come() -> bool:
            if (now_bytes := self.downloaded_bytes()) < self._most_bytes:
                self._journal.note("fault", check="stuck", text="the download began again")
            self._most_bytes = now_bytes
            return now_bytes >= least_bytes

        until("the download goes on", has_come, _DOWNLOAD_S)

    def is_loading(self) -> bool:
        """Whether the inference node has begun to load a release, and not said how it went."""
        return any(json.loads(each.read_bytes())["tries"] for each in self._state.glob("updates/*/use.json"))

    def check(self) -> None:
        """Each part that has its name is whole, and the release that runs has all of its own."""
        running = self._allowed.get(self._journal["health"][-1].bundle, self._first)
        others = [each for state in self._other_states for each in state.glob(f"updates/*/parts/{_WHOLE}")]
        for path in (*self.parts(), *others):
            with suppress(FileNotFoundError):  # tidied away
                if digest(path.read_bytes()) != path.name:
                    self._journal.note("fault", check="model", text=f"the part {path.name[:12]} is half-written")
        whole = {each.name for each in self.parts()}
        if running is not self._first and not running.manifest.vehicle_parts() <= whole:
            self._journal.note("fault", check="model", text=f"{running.id} runs, and isn't whole on the disk")
