"""How one of Tandem's modules is started in a process of its own."""

import sys


def module_command(module: str) -> list[str]:
    """Like `python -m`, but on this process's import path. That would put the user's current folder first on it."""
    path = list(map(str, sys.path))
    run = f"import runpy; runpy.run_module({module!a}, run_name='__main__', alter_sys=True)"
    return [sys.executable, "-c", f"import sys; sys.path[:] = {path!a}; {run}"]
