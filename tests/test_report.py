"""The report, made from scores that the tests choose, and read as a tree of elements."""

import re
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest

from msa_runtime.data.utterances import Utterance, Utterances
from msa_runtime.present.report.page import write_report
from msa_runtime.scoring.explain import Explanation
from msa_runtime.scoring.records import Scored, ScoredFiles

CALL = [
    ("Ann", "hello there", 0.2),
    ("Bo", "it was awful", -2.5),
    ("Ann", "so sorry", -1.0),
    ("Bo", "", None),
    ("Bo", "that is great", 1.5),
]


def scored(rows, source="call.wav", seconds=3.0, moves=None, modalities=None):
    """A row is a speaker, a text, and a score or None. Its last word is what moved it. seconds=None gives no times."""
    items = [Utterance(f"row{place}", text.split(), speaker=speaker) for place, (speaker, text, _) in enumerate(rows)]
    for place, item in enumerate(items if seconds else []):
        item.times = np.array([[place, place + 0.9]], np.float32) * seconds
    scores = np.array([score or 0 for _, _, score in rows], np.float32)
    words = [
        [(word, score if place == len(item.words) else 0.01) for place, word in enumerate(item.words, 1)]
        for item, score in zip(items, scores.tolist(), strict=True)
    ]
    explanation = Explanation(words, {name: np.full(len(rows), move) for name, move in (moves or {}).items()})
    utterances = Utterances(items, source, layout="recording" if seconds else "table")
    return Scored(utterances, scores, np.array([row[2] is not None for row in rows], bool), explanation, modalities)


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attributes):
        self.tree.start(tag, dict(attributes))
        if tag == "meta":
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)


@pytest.fixture
def report(tmp_path):
    def page_of(*results, problems=(), model="gfmam"):
        write_report(tmp_path / "page.html", ScoredFiles(results, problems, 3.0, [], len(results) > 1), model)
        parser = Parser()
        parser.feed((tmp_path / "page.html").read_text(encoding="utf-8"))
        page = parser.tree.close()
        anchors = [element.get("id") for element in page.iterfind(".//*[@id]")]
        assert len(anchors) == len(set(anchors))
        assert {link.get("href") for link in page.iter("a")} <= {f"#{anchor}" for anchor in anchors}
        return page

    return page_of


def text(element):
    return " ".join("".join(element.itertext()).split())


def having(element, name):
    return element.findall(f".//*[@class='{name}']")


def rows_of(table):
    return [[text(cell) for cell in row] for row in table.find("tbody")]


def target(page, link):
    return page.find(f".//*[@id='{link.get('href')[1:]}']")


def words_behind(page, element):
    return [text(target(page, link).find(".//p")) for link in element.iter("a")]


def test_the_summary_has_each_speakers_mean_without_what_is_unknown(report):
    page = report(scored(CALL))
    assert rows_of(page.find(".//table")) == [
        ["● Ann 2 utterances", "−0.40", "−1.00", "+0.20"],
        ["■ Bo 3 utterances, 1 unknown", "−0.50", "−2.50", "+1.50"],
        ["All 5 utterances, 1 unknown", "−0.45", "−2.50", "+1.50"],
    ]
    assert words_behind(page, page.find(".//tbody")[1]) == ["it was awful", "that is great"]


def test_the_extremes_come_before_the_chart_and_lead_to_their_lines(report):
    page = report(scored(CALL))
    negative, positive = having(page, "moments")
    assert words_behind(page, negative) == ["it was awful", "so sorry"]
    assert words_behind(page, positive) == ["that is great", "hello there"]
    order = list(page.iter())
    assert order.index(positive) < order.index(page.find(".//figure"))
    assert "No score is negative" in text(report(scored(CALL[:1])))


def test_a_speaker_has_a_lane_and_the_same_shape_in_the_transcript(report):
    page = report(scored(CALL))
    lanes = {text(lane.find("p")): words_behind(page, lane) for lane in having(page, "lane")}
    assert lanes == {"● Ann": ["hello there", "so sorry"], "■ Bo": ["it was awful", "that is great"]}
    (transcript,) = having(page, "transcript")
    assert [text(name) for name in transcript.iter("strong")] == ["● Ann", "■ Bo", "● Ann", "■ Bo", "■ Bo"]


def test_a_crowd_shares_a_lane_but_each_has_a_mean(report):
    page = report(scored([(f"guest {number}", "fine", 1.0) for number in range(30)] + [("Host", "well", 0.0)] * 2))
    labels = [text(lane.find("p")) for lane in having(page, "lane")]
    assert (len(labels), labels[-2:]) == (7, ["□ Host", "Others"])
    assert [len(rows_of(table)) for table in page.iter("table")] == [7, 25]
    assert len(page.findall(".//rect")) == 32


def test_a_words_influence_is_written_as_well_as_tinted(report):
    (transcript,) = having(report(scored(CALL)), "transcript")
    marked = {mark.text: mark.get("data-move") for mark in transcript.iter("mark")}
    assert marked == {"awful": "−2.5", "sorry": "−1.0", "great": "+1.5"}


@pytest.mark.parametrize(
    ("moves", "modalities", "named"),
    [
        ({}, None, []),
        ({"audio": 0.3, "visual": 0.0}, None, ["voice"]),
        ({"audio": 0.3, "visual": -0.2}, None, ["voice", "face"]),
        ({"audio": 0.001, "visual": 0.0}, [["text", "visual"]], ["face"]),
    ],
)
def test_the_voice_and_face_are_named_only_where_they_were_used(report, moves, modalities, named):
    page = report(scored(CALL[:1], moves=moves, modalities=modalities))
    for part in (*having(page, "key"), *having(page, "transcript")):
        assert [name for name in ("voice", "face") if name in text(part)] == named


@pytest.mark.parametrize("copies", [1, 20])
def test_only_what_has_times_is_said_to_be_over_time(report, copies):
    assert "over time" in text(report(scored(CALL * copies)))
    untimed = text(report(scored(CALL * copies, "reviews.csv", seconds=None)))
    assert "over time" not in untimed
    assert all(part in untimed for part in ("in input order", "row4"))


def test_two_hours_of_five_thousand_utterances(report, tmp_path):
    rows = [("Ann" if place % 3 else "Bo", "one of many things said", place % 5 - 2.0) for place in range(5000)]
    rows[3115] = ("Bo", "the very worst", -2.9)
    page = report(scored(rows, seconds=1.44))
    worst = having(page, "moments")[0].find(".//a")
    assert "1:14:46" in text(worst)
    assert "the very worst" in text(target(page, worst))
    assert sum(map(len, having(page, "transcript"))) == 5000
    assert min(float(bar.get("width")) for bar in page.iter("rect")) > 1  # percent, which is 2.5 pixels on a phone
    overview, *charts = page.iter("figure")
    assert len(overview.findall(".//rect")) == 2 * 50
    assert len({link.get("href") for chart in charts for link in chart.iter("a")}) == 5000
    assert (tmp_path / "page.html").stat().st_size < 4e6


def test_a_folder_begins_with_its_files_and_shows_no_more_of_their_paths(report):
    page = report(
        scored(CALL, "/home/ann/calls/a/one.wav"),
        scored([], "/home/ann/calls/b/silent.wav"),
        scored([(None, "the best", 2.8)], "/home/ann/calls/b/two.wav"),
        problems=["/home/ann/calls/cut.wav is cut off"],
    )
    table = page.find(".//table")
    assert rows_of(table) == [
        ["a/one.wav 5 utterances, 1 unknown · 0:15", "−0.45", "−2.50", "+1.50"],
        ["b/silent.wav 0 utterances", "–", "–", "–"],
        ["b/two.wav 1 utterance · 0:03", "+2.80", "+2.80", "+2.80"],
    ]
    assert "No speech was found" in text(target(page, table.find("tbody")[1].find(".//a")))
    assert "b/two.wav" in text(having(page, "moments")[1].find(".//a"))
    assert "leaves out 1 input" in text(page)
    assert "/home" not in text(page)


@pytest.mark.parametrize("rows", [[], [(None, "", None)], [("Ann", "", None)] * 60])
def test_nothing_to_score_gives_no_figures(report, rows):
    page = report(scored(rows))
    assert page.find(".//rect") is None
    assert not re.search(r"\d\.\d\d", text(page.find("main")))


@pytest.mark.parametrize("seconds", [3.0, None])
@pytest.mark.parametrize("files", [1, 2])
def test_users_text_stays_text_and_nothing_is_fetched(report, seconds, files):
    markup = '"><img/src=x>&amp;$title'
    result = scored([(markup, f"{markup} {markup}", 2.0)] * 51, markup.replace("/", " "), seconds)
    result.utterances.items[0].id = markup
    page = report(*[result] * files, model=markup)
    assert not {"img", "script", "link"} & {element.tag for element in page.iter()}
    assert text(having(page, "transcript")[0].find(".//p")) == f"{markup} {markup}"
    assert not re.search(r"url\(|@import", page.find("style").text)


def luminance(colour):
    digits = colour if len(colour) == 6 else "".join(2 * digit for digit in colour)
    channels = np.array(list(bytes.fromhex(digits))) / 255
    return np.where(channels < 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4) @ [
        0.2126,
        0.7152,
        0.0722,
    ]


def test_text_has_wcags_contrast_in_the_light_and_in_the_dark(report):
    colours = re.findall(r"--([\w-]+): #(\w+)", report(scored(CALL)).find("style").text)
    pairs = [(ink, ground) for ink in ("ink", "muted", "up", "down") for ground in ("paper", "chosen")]
    for theme in (dict(colours[: len(colours) // 2]), dict(colours[len(colours) // 2 :])):
        for pair in [*pairs, ("ink", "up-tint"), ("ink", "down-tint")]:
            darker, lighter = sorted(luminance(theme[name]) + 0.05 for name in pair)
            assert lighter / darker >= 4.5, pair
