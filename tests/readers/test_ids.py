from decimal import Decimal

import numpy as np
import polars as pl
import pytest

from polar_tf.errors import InputError
from polar_tf.readers.chunk import LINE
from polar_tf.readers.ids import read_ids

RNG = np.random.default_rng(0)
RANDOM_IDS = RNG.integers(7 * 10**17, 18 * 10**17, 200).tolist()
# In tweet ids the low 12 bits count within a millisecond, so most fit a double exactly.
TWEET_IDS = [x // 4096 * 4096 + int(RNG.random() < 0.3) for x in RANDOM_IDS]


def read_column(ids):
    rows = pl.DataFrame({"id": list(map(str, ids))}).with_row_index(LINE, 2)
    return list(map(int, read_ids(rows, "id", "a.csv")))


@pytest.mark.parametrize(
    "round_id", [lambda x: int(float(x)), lambda x: int(Decimal(f"{x * 1.0}"))]
)
@pytest.mark.parametrize("ids", [RANDOM_IDS[:12], TWEET_IDS])
def test_ids_that_passed_through_a_double_are_refused(ids, round_id):
    with pytest.raises(InputError, match=r"line 2: .* rounded"):
        read_column(map(round_id, ids))


@pytest.mark.parametrize("ids", [RANDOM_IDS, TWEET_IDS, [x for x in TWEET_IDS if x % 2 == 0][:30]])
def test_exact_ids_are_kept(ids):
    assert read_column(ids) == ids


def test_real_tweet_ids_are_not_taken_for_rounded(real_data):
    posts = pl.read_parquet(real_data / "congress/posts/part-0.parquet", columns=["post_id"])
    for window in posts.head(60_000).iter_slices(120):
        read_column(window["post_id"])


@pytest.mark.parametrize("listed_id", ["7100", "x7100"])
def test_rtweet_ids_match_with_or_without_their_prefix(read, listed_id):
    accounts = pl.DataFrame({"account_id": [listed_id], "group": ["A"]})
    assert read("user_id,text\nx7100,a\n", accounts=accounts)["group"] == ["A"]
