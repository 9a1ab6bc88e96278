import base64
import math
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import cv2
import matplotlib
import numpy as np
import pytest

from tandem.reports.charts import Axis, Bars, Lines, Series, Timeline
from tandem.reports.page import Facts, Figures, Finding, Page, Pictures, Plot, Section, Table, write_page
from tandem.reports.svg import to_svg, write_svg

NAME = '_<b x="1">$a^$ & {{7*7}} d="0.123" 街'


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "srcset", "href")]

    def handle_data(self, text):
        self.texts.append(text)


def texts_in(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def charts(name):
    return [
        Lines(name, Axis(name, log=True), Axis("y"), [Series(name, [1, 2], [300, 20_000], [0.1, 0.2])], {"floor": 1}),
        Bars(name, Axis("ms"), [name, "b"], [Series(name, [1.5, math.nan], margins=[0.5, 0]), Series("c", [2, 3])]),
        Timeline(name, [0, 1, 2], Axis("Mbit/s"), [Series(name, [3, 0]), Series("sent", [1, 0])], {name: [1, 0.5]}),
    ]


@pytest.mark.parametrize("chart", charts(f"{NAME}\x00\udcff"), ids=["lines", "bars", "timeline"])
def test_a_name_stays_text_in_a_chart(chart):
    assert [each.strip() for each in texts_in(to_svg(chart, 8))].count(NAME) == 2


def test_a_saved_chart_has_plain_numbers_and_ignores_the_users_style(tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "red"}):
        write_svg(tmp_path / "chart.svg", charts("a")[0], 5)
    saved = (tmp_path / "chart.svg").read_text()
    assert saved == to_svg(charts("a")[0], 5)
    assert {"300", "1,000", "10,000"} <= set(texts_in(saved))


def test_a_long_line_with_intervals_makes_a_small_file():
    values = np.random.default_rng(0).normal(size=500).cumsum()
    chart = Lines("reward", Axis("step"), Axis("reward"), [Series("a", values, range(500), np.ones(500))])
    assert len(to_svg(chart)) < 40_000


def test_a_page_holds_all_that_it_shows_and_names_stay_text(tmp_path):
    picture = np.full((36, 64, 3), (200, 100, 0), np.uint8)
    blocks = [
        NAME,
        Finding(NAME, [NAME], True),
        Figures([(NAME, NAME, NAME)]),
        Facts([(NAME, NAME)]),
        Table([[NAME, NAME], [NAME, NAME]], NAME, [NAME]),
        Plot(charts(NAME)[0], NAME),
        Pictures([(picture, NAME)], NAME),
    ]
    write_page(tmp_path / "report.html", Page(NAME, "not Unicode: \udcff", [Section(NAME, blocks)]))
    page = Parsed(tmp_path / "report.html")
    assert page.texts.count(NAME) == 20
    assert not page.tags & {"b", "script"}
    assert all(each.startswith("data:") for each in page.links)
    assert not re.search(r"https?:|url\(", "".join(page.texts))
    chart, jpeg = (base64.b64decode(each.partition(",")[2]) for each in page.links[-2:])
    assert NAME in texts_in(chart)
    assert np.abs(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR).astype(int) - picture).max() < 5
