"""Users' selectors: the one on the page about them, and one that does what a test sets."""

import re
from pathlib import Path

EXAMPLE, SCRIPTED = "twice_a_second:TwiceASecond", "tests.policy.own_selectors:Scripted"


class Scripted:
    script = None

    def __init__(self, ladder):
        self.ladder = ladder

    def choose(self, seen):
        return Scripted.script(self.ladder, seen)


def save_example(folder):
    page = (Path(__file__).parents[2] / "docs/selectors.md").read_text()
    (folder / "twice_a_second.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])
