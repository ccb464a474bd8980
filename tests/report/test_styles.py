import pytest

from polar_tf.config.appearance import AppearanceOptions
from polar_tf.errors import InputError
from polar_tf.report.styles import GroupStyles, resolve_appearance
from polar_tf.results.base import Appearance

GROUPS = ("left", "a=b", "a")


def resolve(is_selection=False, previous=None, **keywords):
    options = AppearanceOptions(**keywords)
    return resolve_appearance(options, GROUPS, is_selection=is_selection, previous=previous)


def test_flags_and_dicts_give_the_same_appearance():
    expected = Appearance({"left": "#000080", "a=b": "#0088ff"}, {"a": "x=1", "a=b": "Both"})
    assert resolve(colors="LEFT=navy, a=b=#08f", labels="a=x=1,a=b=Both") == expected
    assert resolve(colors={"left": "navy", "a=b": "#08f"}, labels=expected.labels) == expected


def test_appearance_updates_previous_one():
    previous = Appearance({"left": "#000080", "a": "#000000"}, {"a": "A"})
    expected = Appearance({"left": "#ff0000", "a": "#000000"}, {"a": "A"})
    assert resolve(colors="left=red", previous=previous) == expected


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"colors": "left"}, "GROUP=COLOR.*'left'"),
        ({"colors": "left=red;}</style>"}, "not a color"),
        ({"colors": "lfet=red"}, "'lfet=red'.*'left'"),
        ({"labels": "left="}, "GROUP=LABEL"),
        ({"labels": "left=a"}, "two groups the label 'a'"),
    ],
)
def test_invalid_appearance_is_rejected(keywords, message):
    with pytest.raises(InputError, match=message):
        resolve(**keywords)


def test_unselected_groups_may_have_a_color():
    assert resolve(is_selection=True, colors="other=red") == Appearance()


def test_appearance_is_in_no_cache_key():
    assert AppearanceOptions(colors="a=red", labels="a=b").to_cache_key() == {}


def test_default_styles_are_distinct_and_avoid_the_users_colors():
    groups = list(map(str, range(72)))
    styles = GroupStyles(groups, Appearance())
    assert len({(styles.get_color(g), styles.get_marker(g)) for g in groups}) == len(groups)
    customized = GroupStyles(groups[:8], Appearance({"1": styles.get_color("0")}))
    assert len(set(map(customized.get_color, groups[:8]))) == 8
