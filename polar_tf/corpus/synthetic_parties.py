"""A synthetic corpus of several parties on a line, with topics, an event and boilerplate."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import special

from polar_tf import files
from polar_tf.corpus.synthetic import FILLERS


class Party(NamedTuple):
    """A synthetic group.

    Attributes:
        position: The log-odds that a stance word of its average account is from the second list.
        boilerplate_rate: The share of its posts that end with `BOILERPLATE`.
    """

    name: str
    account_count: int
    position: float
    boilerplate_rate: float = 0.0


class Topic(NamedTuple):
    """A subject with a `share` of every party's posts. `divisiveness` multiplies the positions."""

    name: str
    share: float
    divisiveness: float
    words: tuple[str, ...]


PARTIES = (
    Party("Coast", 60, -0.35),
    Party("River", 40, -0.25),
    Party("Valley", 80, 0.05),
    Party("Forest", 50, 0.25, boilerplate_rate=0.1),
    Party("Summit", 40, 0.9),
    Party("Island", 6, 0.0),
)
TOPICS = (
    Topic("economy", 0.35, 0.6, ("tax", "taxes", "wages", "budget", "jobs")),
    Topic("health", 0.3, 0.6, ("hospital", "hospitals", "nurses", "clinic", "patients")),
    Topic("transport", 0.2, 0.6, ("railway", "roads", "buses", "tunnel", "traffic")),
    Topic("water", 0.15, 3.0, ("dam", "dams", "reservoir", "reservoirs", "irrigation")),
)
BOILERPLATE = "sent from my leafpad"
START_DATE, DAY_COUNT = datetime(2024, 1, 1, tzinfo=UTC), 731
EVENT_DATE = datetime(2025, 1, 1, tzinfo=UTC)
_STANCE_WORDS = np.array([("share", "protect", "together"), ("build", "compete", "freedom")])
_STANCE_WORD_COUNT, _TOPIC_WORD_COUNT, _FILLER_COUNT = 2, 2, 5  # in each post
_POSITION_DEVIATION = 0.1  # of an account from its party


@dataclass(frozen=True)
class SyntheticParties:
    """A corpus whose parties differ only in their stance words and boilerplate.

    Attributes:
        event_factor: Multiplies all positions from `EVENT_DATE` on.
    """

    parties: Sequence[Party] = PARTIES
    posts_per_account: int = 240
    event_factor: float = 2.0
    seed: int = 0

    def generate_tables(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Returns the posts and the accounts."""
        rng = np.random.default_rng(self.seed)
        parties = pl.DataFrame(self.parties, Party._fields, orient="row")
        members = parties[np.repeat(np.arange(parties.height), parties["account_count"])]
        account_ids = pl.Series([f"account{index:05}" for index in range(members.height)])
        account_indices = np.repeat(np.arange(members.height), self.posts_per_account)
        post_count = len(account_indices)
        days = DAY_COUNT * rng.random(post_count)
        topic_indices = rng.choice(len(TOPICS), post_count, p=[x.share for x in TOPICS])

        positions = rng.normal(members["position"], _POSITION_DEVIATION)[account_indices]
        positions *= np.array([topic.divisiveness for topic in TOPICS])[topic_indices]
        positions[days >= (EVENT_DATE - START_DATE) / timedelta(days=1)] *= self.event_factor
        sides = rng.random((post_count, _STANCE_WORD_COUNT)) < special.expit(positions)[:, None]
        topic_words = np.array([topic.words for topic in TOPICS])
        choices = rng.integers(topic_words.shape[1], size=(post_count, _TOPIC_WORD_COUNT))
        words = np.column_stack(
            [
                _STANCE_WORDS[sides * 1, rng.integers(_STANCE_WORDS.shape[1], size=sides.shape)],
                topic_words[topic_indices[:, None], choices],
                rng.choice(FILLERS, (post_count, _FILLER_COUNT)),
            ]
        )
        texts = [" ".join(row) for row in rng.permuted(words, axis=1).tolist()]
        rates = members["boilerplate_rate"].to_numpy()[account_indices]
        for index in np.flatnonzero(rng.random(post_count) < rates):
            texts[index] += f" {BOILERPLATE}"
        posts = pl.DataFrame(
            {
                "post_id": pl.Series(np.arange(post_count) + 10**9).cast(pl.String),
                "account_id": account_ids.gather(account_indices),
                "created_at": pl.Series(days * 86_400e6).cast(pl.Int64).cast(pl.Duration("us")),
                "text": texts,
                "lang": "en",
            }
        ).with_columns(pl.col("created_at") + START_DATE)
        return posts, pl.DataFrame({"account_id": account_ids, "group": members["name"]})

    def write(self, directory: Path) -> None:
        """Writes posts.parquet, accounts.csv and the dictionary topics.yaml."""
        posts, accounts = self.generate_tables()
        files.write_parquet(directory / "posts.parquet", posts)
        files.write_text(directory / "accounts.csv", accounts.write_csv())
        lines = (f"{topic.name}: [{', '.join(topic.words)}]\n" for topic in TOPICS)
        files.write_text(directory / "topics.yaml", "".join(lines))
