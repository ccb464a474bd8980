import pytest

from polar_tf.errors import InputError
from polar_tf.studies.references import read_references
from polar_tf.study_options.measure import MeasureOptions

POSTS = """post_id,account_id,created_at,text
1,candidate,2016-01-01,Thank you!
2,candidate,2016-01-02,We will win this one
2,candidate,2016-01-02,We will win this one
3,candidate,2016-01-03,RT @fan: somebody else's words
"""


def test_reference_is_filtered_like_the_groups_and_keeps_only_its_label(tmp_path):
    (tmp_path / "posts.csv").write_text(POSTS)
    given = (f"The nominee={tmp_path}/posts.csv",)
    (found,) = read_references(MeasureOptions(reference=given))
    assert (found.name, found.posts, found.mean, found.variance) == ("The nominee", 2, 4, 2)
    assert found.shares == (0, 0, 0, 0.5, 0, 0.5)
    with pytest.raises(InputError, match="no post"):
        read_references(MeasureOptions(reference=given, since="2020-01-01"))


def test_reference_needs_a_label():
    with pytest.raises(InputError, match="LABEL=FILE"):
        read_references(MeasureOptions(reference=("posts.csv",)))
