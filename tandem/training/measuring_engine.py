"""The runtime that bundles are measured on."""

import functools

from tandem.runtime.engine import Engine, open_engine


def measuring_engine() -> Engine:
    """One thread, as the profile's times are. It compiles each graph once, however many bundles share it."""
    engine = open_engine(1)
    engine.compile = functools.cache(engine.compile)  # type: ignore[method-assign]
    return engine
