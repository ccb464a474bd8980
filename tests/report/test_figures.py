from xml.etree import ElementTree

from matplotlib.text import Text

from polar_tf.report.figures import build_forest_plot, build_line_plot
from polar_tf.report.fonts import add_fallback_fonts
from polar_tf.results.base import AccuracyRow


def get_texts(figure):
    return [
        node.text for node in ElementTree.fromstring(figure.contents["svg"]).findall(".//{*}text")
    ]


def test_names_are_drawn_as_they_are_written():
    names = ["<script>alert(1)</script>", r"$\nonsense{$", "Möre", "bell\x07"]
    figure = build_forest_plot(
        "f", "", [AccuracyRow(name, 0.7, (0.6, 0.8), 0.01, 20) for name in names]
    )
    assert {*names[:3], "bell "} <= set(get_texts(figure))
    assert figure.contents["pdf"].startswith(b"%PDF")


def test_every_script_is_drawn_with_an_embedded_font():
    names = ["民主党", "민주당 の", "vote 🗳🇺🇸", "भाजपा", "حزب", "พรรค"]
    figure = build_forest_plot("f", "", [AccuracyRow(x, 0.7, None, None, 20) for x in names])
    assert not get_texts(figure)  # outlines, which need no font in the viewer
    for content in figure.contents.values():
        assert b"NotoSansCJK" in content
        assert b"NotoEmoji" in content
        assert b"LastResort" not in content


def test_bold_is_emulated_in_a_fallback_font():
    bold, regular = Text(text="民主党", weight="bold"), Text(text="民主党")
    add_fallback_fonts([bold, regular])
    assert (len(bold.get_path_effects()), len(regular.get_path_effects())) == (1, 0)


def test_missing_point_keeps_its_position_and_output_is_deterministic():
    points = [
        AccuracyRow("2019", 0.7, (0.2, 0.8), 0.01, 20),
        "2020",
        AccuracyRow("2021", 0.8, None, None, 20),
    ]
    figure = build_line_plot("f", "", points, "Year")
    assert {"2019", "2020", "2021", "20%"} <= set(get_texts(figure))
    assert figure.contents == build_line_plot("f", "", points, "Year").contents
