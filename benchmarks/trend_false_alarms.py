"""How often the whole trend command reports a change where there is none.

    python benchmarks/trend_false_alarms.py [--posts 'posts/*.parquet' --accounts accounts.csv]

Posts, synthetic unless you give your own, get dates at random, so every year is alike except in
volume, which grows about tenfold. The status is 1 if over 8% of the runs report a change.
"""

import argparse
import contextlib
import io
import sys
import tempfile
from statistics import fmean

import numpy as np
import polars as pl

from polar_tf.corpus.synthetic import SyntheticCorpus
from polar_tf.results.trend import Trend
from polar_tf.studies.trend import trend

ACCOUNT_COUNT = 100
POSTS_PER_ACCOUNT = 100
SHARE_OF_POSTS = [0.12, 0.18, 0.28, 0.42]
SHARE_ACTIVE = np.array([0.35, 0.5, 0.75, 1])


def assign_random_dates(posts: pl.DataFrame, rng: np.random.Generator) -> pl.DataFrame:
    year = rng.choice(len(SHARE_OF_POSTS), posts.height, p=SHARE_OF_POSTS)
    account = posts["account_id"].rank("dense").to_numpy() - 1
    arrival = (rng.permutation(ACCOUNT_COUNT) / ACCOUNT_COUNT)[account]
    days = pl.duration(days=pl.Series(rng.integers(365, size=posts.height)))
    dates = pl.datetime(pl.Series(2020 + year), 1, 1) + days
    return posts.with_columns(created_at=dates).filter(arrival < SHARE_ACTIVE[year])


def run_trend(posts: pl.DataFrame, accounts: pl.DataFrame, seed: int, panel: bool) -> Trend:
    posts = assign_random_dates(posts, np.random.default_rng(seed))
    options = {"posts_per_example": 5, "seed": seed, "panel": panel, "checks": False}
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stderr(io.StringIO()):
        return trend(posts, accounts, workdir=f"{directory}/run", data_dir=directory, **options)


def read_real_tables(posts_pattern: str, accounts_path: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Reads `POSTS_PER_ACCOUNT` posts, without dates, of each account that has so many."""
    is_kept = (pl.len() >= POSTS_PER_ACCOUNT) & (pl.int_range(pl.len()) < POSTS_PER_ACCOUNT)
    posts = pl.read_parquet(posts_pattern, columns=["post_id", "account_id", "text"])
    accounts = pl.read_csv(accounts_path, columns=["account_id", "group"], infer_schema=False)
    return posts.filter(is_kept.over("account_id")), accounts


def sample_real_accounts(
    posts: pl.DataFrame, accounts: pl.DataFrame, seed: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    shuffled = accounts.join(posts, on="account_id", how="semi", maintain_order="left").sample(
        fraction=1, shuffle=True, seed=seed
    )
    sampled = shuffled.group_by("group", maintain_order=True).head(ACCOUNT_COUNT // 2)
    return posts.join(sampled, on="account_id", how="semi", maintain_order="left"), sampled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", help="Parquet files of real posts: a path or a glob")
    parser.add_argument("--accounts", help="a CSV file with their account_id and group")
    parser.add_argument("--text_signal", type=float, default=0.7, help="0.5 for no difference")
    parser.add_argument("--panel", action="store_true")
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    if arguments.posts:
        posts, accounts = read_real_tables(arguments.posts, arguments.accounts)
    results = []
    for seed in range(arguments.runs):
        if arguments.posts:
            tables = sample_real_accounts(posts, accounts, seed)
        else:
            tables = SyntheticCorpus(
                ACCOUNT_COUNT, POSTS_PER_ACCOUNT, arguments.text_signal, seed=seed
            ).generate_tables()
        results.append(run_trend(*tables, seed, arguments.panel))
    alarm_count = sum(result.verdict != "none" for result in results)
    first, last = (fmean(result.rows[end].accuracy for result in results) for end in (0, -1))
    print(f"{alarm_count} of {arguments.runs} runs reported a change.")
    print(f"Mean accuracy: {first:.1%} in the first year measured, {last:.1%} in the last.")
    sys.exit(alarm_count > 0.08 * arguments.runs)


if __name__ == "__main__":
    main()
