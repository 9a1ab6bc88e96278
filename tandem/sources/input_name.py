"""How an INPUT names a bag's topic: `drive:/camera/image`."""

from __future__ import annotations

import os
from pathlib import Path


class InputName(str):
    """As text it is the path alone, so it can go wherever a path does."""

    topic = ""

    @classmethod
    def of(cls, spec: str | os.PathLike[str]) -> InputName:
        """What follows the last colon is a topic, unless the whole is a path or the rest is none."""
        if isinstance(spec, InputName):
            return spec
        whole = cls(os.fspath(spec))
        start, _, topic = whole.rpartition(":")
        if not start or os.path.lexists(whole.path) or not os.path.lexists(cls(start).path):
            return whole
        return cls(start).with_topic(topic)

    @property
    def path(self) -> Path:
        """The file or folder."""
        return Path(os.path.expanduser(self))  # noqa: PTH111 (Path.expanduser raises for a name like ~take2.mp4)

    def with_topic(self, topic: str) -> InputName:
        """The same path with that topic."""
        name = InputName(self)
        name.topic = topic
        return name
