"""Samples of real corpora, and the synthetic defects that robustness.py adds to them.

A builder takes a `Source` and returns the keyword arguments of a study, or None if the defect does
not apply to the corpus.
"""

import html
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from PIL import Image

from polar_tf.corpus.synthetic import SyntheticCorpus

type Inputs = dict[str, Any]
type Builder = Callable[[Source], Inputs | None]

ACCOUNT_COUNT, POST_COUNT = 120, 60
# Photos are in the order of ImageNet's classes.
DOGS, OBJECTS = slice(151, 251), slice(400, 900, 5)
IS_B = pl.col("group") == "B"
POST_INDEX = pl.int_range(pl.len()).over("account_id")


def get_corpus_paths(data_directory: Path, corpus: str) -> tuple[Path, Path]:
    """Returns the paths of the posts and of the accounts table."""
    if corpus == "congress":
        return data_directory / "congress/posts", data_directory / "congress/accounts.csv"
    directory = data_directory / "corpora" / corpus
    return directory / "posts.parquet", directory / "accounts.csv"


def read_accounts(data_directory: Path, corpus: str) -> pl.DataFrame:
    return pl.read_csv(get_corpus_paths(data_directory, corpus)[1], infer_schema=False)


def find_largest_groups(accounts: pl.DataFrame) -> list[str]:
    counts = accounts["group"].value_counts().sort("count", "group", descending=True)
    return counts["group"][:2].to_list()


@cache
def read_posts(data_directory: Path, corpus: str) -> pl.DataFrame:
    """Returns the two largest groups' posts in order, with HTML entities decoded."""
    accounts = read_accounts(data_directory, corpus).select("account_id", "group")
    accounts = accounts.filter(pl.col("group").is_in(find_largest_groups(accounts)))
    return (
        pl.read_parquet(get_corpus_paths(data_directory, corpus)[0])
        .select(pl.col("account_id").cast(pl.String), "created_at", "text")
        .filter(~pl.col("text").str.starts_with("RT @"))
        .with_columns(pl.col("text").str.replace_many(["&amp;", "&lt;", "&gt;"], ["&", "<", ">"]))
        .join(accounts, on="account_id")
        .sort("account_id", "created_at", "text")
    )


@dataclass(frozen=True)
class Source:
    """Draws samples of one corpus. A sample is a table of posts with a column `group`."""

    data_directory: Path
    output_directory: Path
    corpus: str
    seed: int

    @property
    def posts(self) -> pl.DataFrame:
        return read_posts(self.data_directory, self.corpus)

    @property
    def groups(self) -> list[str]:
        return find_largest_groups(read_accounts(self.data_directory, self.corpus))

    def sample_accounts(
        self, posts: pl.DataFrame, account_count: int, post_count: int = POST_COUNT
    ) -> pl.DataFrame:
        """Returns the latest `post_count` posts of up to `account_count` accounts with so many."""
        lengths = posts["account_id"].value_counts().filter(pl.col("count") >= post_count)
        ids = lengths["account_id"].sort().shuffle(self.seed)[:account_count]
        sample = posts.filter(pl.col("account_id").is_in(ids.implode()))
        return sample.filter(pl.len().over("account_id") - post_count <= POST_INDEX)

    def sample_null(self, account_count: int = ACCOUNT_COUNT) -> pl.DataFrame:
        """Returns accounts of the largest group, in random groups A and B."""
        posts = self.sample_accounts(self.posts.filter(group=self.groups[0]), account_count)
        ids = posts["account_id"].unique().sort().shuffle(self.seed + 1)
        is_b = pl.col("account_id").is_in(ids[::2].implode())
        return posts.with_columns(group=pl.when(is_b).then(pl.lit("B")).otherwise(pl.lit("A")))

    def sample_groups(
        self, account_counts: tuple[int, int] = (60, 60), post_count: int = POST_COUNT
    ) -> pl.DataFrame:
        """Returns accounts of the two largest real groups."""
        return pl.concat(
            self.sample_accounts(self.posts.filter(group=group), account_count, post_count)
            for group, account_count in zip(self.groups, account_counts, strict=True)
        )

    def list_photos(self, selection: slice) -> list[str]:
        return sorted(map(str, (self.data_directory / "photos").absolute().iterdir()))[selection]


def make_inputs(posts: pl.DataFrame, *account_columns: pl.Expr, **options: Any) -> Inputs:
    accounts = posts.select("account_id", "group").unique().sort("account_id")
    return {
        "posts": posts.drop("group").with_columns(post_id=pl.int_range(pl.len())),
        "accounts": accounts.with_columns(account_columns),
        **options,
    }


def build_null(source: Source) -> Inputs:
    return make_inputs(source.sample_null())


def build_real_groups(source: Source) -> Inputs:
    return make_inputs(source.sample_groups())


def edit_group_b(edit: Callable[[str], str]) -> Builder:
    """Returns a builder of the null in which `edit` is applied to B's posts."""

    def build_edited(source: Source) -> Inputs | None:
        posts = source.sample_null()
        texts = pl.Series([edit(x) if y == "B" else x for x, y in posts["text", "group"].rows()])
        is_applicable = (texts != posts["text"]).sum() >= posts.height // 100
        return make_inputs(posts.with_columns(text=texts)) if is_applicable else None

    return build_edited


def escape_quotes(text: str) -> str:
    return html.escape(text).replace("&#x27;", "&#39;")


def decode_as_windows_1252(text: str) -> str:
    # Five bytes are undefined in Windows-1252, and are read as Latin-1.
    return "".join(bytes([x]).decode("cp1252", "ignore") or chr(x) for x in text.encode())


def truncate_text(text: str) -> str:
    return text if len(text) <= 270 else text[:270] + "…"


def build_photos(source: Source, has_thumbnails: bool = False) -> Inputs:
    """Gives each account of the null two photos, which no other account has.

    Every seed draws a group's photos from one pool, so that their features are computed once.
    """
    posts, rng = source.sample_null(), np.random.default_rng(source.seed)
    paths = pl.Series([None] * posts.height, dtype=pl.String)
    for index, group in enumerate("AB"):
        pool = source.list_photos(slice(4 * index, None, 8))[:ACCOUNT_COUNT]
        if has_thumbnails and group == "B":
            pool = [_write_thumbnail(path, source.output_directory) for path in pool]
        has_photo = (pl.col("group") == group) & POST_INDEX.is_in([0, 20])
        rows = posts.select(has_photo.arg_true()).to_series()
        paths.scatter(rows, rng.permutation(pool)[: len(rows)].tolist())
    return make_inputs(posts.with_columns(images=paths))


def build_reused_photos(source: Source, has_thumbnails: bool = False) -> Inputs:
    """Gives every tenth post of the null a photo from a pool of 60 that both groups share."""
    posts, rng = source.sample_null(), np.random.default_rng(source.seed)
    photos = source.list_photos(slice(None, None, 16))[:60]
    copies = (
        [_write_thumbnail(x, source.output_directory) for x in photos] if has_thumbnails else photos
    )
    indices = rng.integers(len(photos), size=posts.height)
    paths = pl.when(IS_B).then(pl.Series(copies)[indices]).otherwise(pl.Series(photos)[indices])
    return make_inputs(posts.with_columns(images=pl.when(POST_INDEX % 10 == 0).then(paths)))


def _write_thumbnail(path: str, output_directory: Path) -> str:
    thumbnail_path = output_directory.absolute() / "thumbnails" / Path(path).name
    if not thumbnail_path.exists():
        thumbnail_path.parent.mkdir(exist_ok=True)
        with Image.open(path) as image:
            image.thumbnail((150, 150))
            image.save(thumbnail_path)
    return str(thumbnail_path)


def _copy_accounts(posts: pl.DataFrame, copy_index: int) -> pl.DataFrame:
    return posts.with_columns(
        pl.col("account_id") + f"-copy{copy_index}",
        text=pl.format("{} @reader{}", "text", (POST_INDEX + copy_index) % 50),
    )


def build_duplicated_accounts(source: Source) -> Inputs:
    posts = source.sample_null()
    return make_inputs(pl.concat([posts, _copy_accounts(posts, 0)]))


def build_clones(source: Source) -> Inputs:
    posts = source.sample_null()
    original = posts.filter(account_id=posts["account_id"][0])
    return make_inputs(pl.concat([posts, *(_copy_accounts(original, n) for n in range(15))]))


def build_synthetic_duplicates(account_count: int) -> Inputs:
    """Returns synthetic accounts with 20 posts, of which every tenth is a near-copy."""
    copy_count = account_count // 10
    posts, accounts = SyntheticCorpus(account_count - copy_count, 20).generate_tables()
    posts = posts.join(accounts, on="account_id", maintain_order="left")
    return make_inputs(pl.concat([posts, _copy_accounts(posts[: 20 * copy_count], 0)]))


def build_second_language(source: Source) -> Inputs:
    """Gives 40% of B Swedish speeches or, if the corpus is Swedish, English tweets."""
    posts = source.sample_null()
    other = read_posts(
        source.data_directory, "congress" if source.corpus == "riksdag" else "riksdag"
    )
    ids = posts.filter(IS_B)["account_id"].unique().sort().sample(fraction=0.4, seed=source.seed)
    # Cut to the lengths of the replaced posts, so that only the language differs.
    texts = other["text"].sample(posts.height, with_replacement=True, seed=source.seed)
    text = pl.lit(texts).str.head(pl.col("text").str.len_chars())
    is_replaced = pl.col("account_id").is_in(ids.implode())
    return make_inputs(posts.with_columns(text=pl.when(is_replaced).then(text).otherwise("text")))


def build_undated_periods(source: Source) -> Inputs:
    """Takes A's posts from before the corpus's median date and B's from after it."""
    posts = source.posts.filter(group=source.groups[0])
    is_later = pl.col("created_at") > pl.col("created_at").median()
    earlier = source.sample_accounts(posts.filter(~is_later), ACCOUNT_COUNT // 2, 40)
    later = posts.filter(is_later).join(earlier, on="account_id", how="anti", maintain_order="left")
    later = source.sample_accounts(later, ACCOUNT_COUNT // 2, 40)
    parts = earlier.with_columns(group=pl.lit("A")), later.with_columns(group=pl.lit("B"))
    return make_inputs(pl.concat(parts).drop("created_at"))


def build_small_accounts(source: Source, **options: Any) -> Inputs:
    """Keeps 24 accounts with 40 posts, and cuts 3,000 with 1 to 5 from the others' posts."""
    large = source.sample_groups((12, 12), 40)
    others = source.posts.join(large, on="account_id", how="anti", maintain_order="left")
    rng = np.random.default_rng(source.seed)
    account_indices = np.repeat(np.arange(3000), rng.integers(1, 6, 3000))[: others.height]
    small = others.sample(len(account_indices), seed=source.seed).sort("group", maintain_order=True)
    small = small.with_columns(account_id=pl.format("{}-{}", "group", pl.Series(account_indices)))
    return make_inputs(pl.concat([large, small]), **options)


def build_short_posts(source: Source) -> Inputs:
    text = pl.col("text").str.extract_all(r"\p{L}+").list.slice(2, 3).list.join(" ")
    return make_inputs(source.sample_groups().with_columns(text))


def build_uneven_folds(source: Source) -> Inputs:
    """Puts all but 3 accounts of one group in fold 0."""
    index = pl.int_range(pl.len()).over("group")
    is_in_fold_0 = (pl.col("group") == source.groups[1]) & (index >= 3)
    fold = pl.when(is_in_fold_0).then(0).otherwise((index + 1) % 5).alias("fold")
    return make_inputs(source.sample_groups(), fold)


def build_train_test_split(source: Source) -> Inputs:
    """Marks 15 accounts of each group as `test`."""
    is_test = pl.int_range(pl.len()).over("group") < 15
    fold = pl.when(is_test).then(pl.lit("test")).otherwise(pl.lit("train"))
    return make_inputs(source.sample_groups(), fold.alias("fold"))


def build_unequal_groups(source: Source, **options: Any) -> Inputs:
    return make_inputs(source.sample_groups((76, 14)), **options)


def build_label_covariate(source: Source) -> Inputs:
    return make_inputs(source.sample_groups(), pl.col("group").alias("party"))


def build_portraits(source: Source) -> Inputs | None:
    accounts = read_accounts(source.data_directory, source.corpus).drop("fold")
    if "profile_image" not in accounts.columns:
        return None
    directory = get_corpus_paths(source.data_directory, source.corpus)[1].parent.absolute()
    accounts = accounts.with_columns(profile_image=f"{directory}/" + pl.col("profile_image"))
    posts = source.sample_accounts(source.posts, accounts.height, 20)
    return make_inputs(posts, model="profile_svm") | {"accounts": accounts}


def build_marked_groups(source: Source, has_error: bool = False) -> Inputs:
    """Gives 76 accounts' posts marker words of their group, or in 20 posts of the other."""
    posts, rng = source.sample_null(76), np.random.default_rng(source.seed)
    flowers, trees = (
        pl.Series([" ".join(row) for row in rng.choice(words.split(), (posts.height, 2))])
        for words in ("tulip daisy poppy lilac aster", "maple birch cedar alder rowan")
    )
    is_wrong = has_error & (pl.int_range(pl.len()) < 20)
    markers = pl.when(IS_B ^ is_wrong).then(flowers).otherwise(trees)
    return make_inputs(posts.with_columns(text=pl.format("{} {}", markers, "text")))


def build_dog_photos(source: Source) -> Inputs:
    """Gives 40 accounts 5 photos each: 80% of B's are dogs, and 20% of A's."""
    rng = np.random.default_rng(source.seed)
    dogs, objects = (rng.permutation(source.list_photos(x)) for x in (DOGS, OBJECTS))
    paths = [
        rng.permutation([*dogs[:20], *objects[:80]]),
        rng.permutation([*dogs[20:], *objects[80:]]),
    ]
    posts = source.sample_null(40).filter(POST_INDEX < 5).sort("group", maintain_order=True)
    return make_inputs(posts.with_columns(images=np.concatenate(paths)))


def build_inclusive_suffixes(source: Source) -> Inputs:
    """Starts every fourth post with a German noun, which in B has an inclusive suffix."""
    posts, rng = source.sample_null(), np.random.default_rng(source.seed)
    nouns = pl.Series(rng.choice(["Bürger", "Wähler", "Lehrer", "Mieter"], posts.height))
    suffixes = pl.Series(rng.choice(["*innen ", ":innen "], posts.height))
    edited = pl.lit(nouns) + pl.when(IS_B).then(suffixes).otherwise(pl.lit(" ")) + pl.col("text")
    return make_inputs(
        posts.with_columns(text=pl.when(POST_INDEX % 4 == 0).then(edited).otherwise("text"))
    )
