"""Harmonization and shared images, on synthetic images."""

import dataclasses

import numpy as np
import polars as pl
import pytest
from PIL import Image

from polar_tf.config.data import DataOptions
from polar_tf.corpus.corpus import Corpus
from polar_tf.corpus.image_harmonization import plan_degradations
from polar_tf.corpus.image_properties import read_image_properties
from polar_tf.corpus.image_repairs import repair_images
from polar_tf.corpus.images import DegradedImage, load_image
from polar_tf.corpus.ledger import Ledger
from polar_tf.corpus.load import load_corpus
from polar_tf.corpus.shared_images import assign_image_ids, find_redundant_posted_uses
from polar_tf.corpus.synthetic import SyntheticCorpus
from polar_tf.data.prepared import compute_image_digest, prepare_tables

ACCOUNT_COUNT = 24


def make_image(seed, size=(120, 90)):
    pixels = np.random.default_rng(seed).integers(256, size=(4, 5, 3), dtype=np.uint8)
    return Image.fromarray(pixels).resize(size)


def save_image(image, path, quality=90):
    image.save(path, quality=quality)
    return str(path)


def make_corpus(paths, role):
    """Returns a corpus with one image for each account. Odd accounts are in group B."""
    ids = [f"account{index:02}" for index in range(len(paths))]
    accounts = pl.DataFrame({"account_id": ids, "group": np.resize(["A", "B"], len(paths))})
    posts = accounts.select(
        "account_id",
        post_id="account_id",
        created_at=pl.lit(None, pl.Datetime("us", "UTC")),
        text=pl.lit("text"),
        lang=pl.lit("en"),
    )
    pictures = posts.select("account_id", "post_id", path=pl.Series(paths))
    if role == "profile":
        accounts, pictures = accounts.with_columns(profile_image=pl.Series(paths)), pictures.clear()
    return Corpus(posts, accounts, pictures, ("A", "B"), Ledger(len(paths)))


def make_uses(images_by_person):
    rows = [(person, image) for person, images in enumerate(images_by_person) for image in images]
    thumbnail = np.random.default_rng(0).bytes(1027)
    uses = pl.DataFrame(rows, ["person", "image"], orient="row")
    return uses.with_columns(thumbnail=pl.lit(thumbnail))


@pytest.mark.parametrize("role", ["posted", "profile"])
@pytest.mark.parametrize(
    ("code", "convert", "quality"),
    [
        ("image_resolution", lambda image: image.resize((64, 48)), 60),
        ("image_compression", lambda image: image, 10),
        ("image_color", lambda image: image.convert("L").convert("RGB"), 90),
    ],
)
def test_repair_images_reproduces_one_groups_loss(tmp_path, role, code, convert, quality):
    def save_lossy(path):
        return save_image(convert(Image.open(path)), f"{path}.jpg", quality)

    originals = [save_image(make_image(i), tmp_path / f"{i}.jpg") for i in range(ACCOUNT_COUNT)]
    corpus = make_corpus([save_lossy(x) if i % 2 else x for i, x in enumerate(originals)], role)
    repaired = repair_images(corpus, DataOptions())
    assert repaired.repairs == {code: ACCOUNT_COUNT // 2}
    assert repaired.image_degradations.keys() == set(originals[::2])
    path = originals[0]
    actual = load_image(DegradedImage(path, repaired.image_degradations[path]))
    assert np.abs(np.asarray(actual, int) - load_image(save_lossy(path))).mean() < 0.5
    assert not repair_images(corpus, DataOptions(harmonize=False)).image_degradations


def test_only_harmonized_images_get_new_digests(tmp_path):
    paths = [
        save_image(make_image(i, (60, 45) if i % 2 else (120, 90)), tmp_path / f"{i}.jpg")
        for i in range(ACCOUNT_COUNT)
    ]
    options = DataOptions(data_dir=tmp_path / "data", posts_per_example=1)
    corpus = repair_images(make_corpus(paths, "posted"), options)
    dataset = prepare_tables(corpus, options, lambda _: None)
    for index, digest in enumerate(dataset.tables.images["digest"]):
        is_untouched = index % 2 == 1
        assert (digest == compute_image_digest(paths[index])) == is_untouched
        assert isinstance(dataset.image_sources[digest], DegradedImage) != is_untouched


def make_properties(sides):
    count = len(sides)
    return pl.DataFrame({"short_side": sides, "person": range(count)}).with_columns(
        path=pl.col("person").cast(pl.String),
        group=pl.col("person") % 2,
        jpeg_step=17.0,
        is_grayscale=False,
    )


def test_partial_loss_is_matched_in_the_same_share():
    sides = np.where((np.arange(200) % 2 == 1) & (np.arange(200) < 80), 150, 1080)
    assert plan_degradations(make_properties(sides))[1]["image_resolution"] == 40


def test_third_group_with_part_of_a_loss_takes_on_all_of_it():
    sides = np.resize([1080, 150, 1080] * 3 + [1080, 150, 150], 120)
    images = make_properties(sides).with_columns(group=pl.col("person") % 3)
    assert plan_degradations(images)[1]["image_resolution"] == (sides == 1080).sum()


def test_random_groups_are_not_harmonized():
    rng = np.random.default_rng(0)
    for count in [20, 40, 200] * 10:
        assert not plan_degradations(make_properties(rng.choice([100, 150, 400, 1080], count)))[0]


def test_one_account_with_many_thumbnails_is_not_a_loss():
    images = make_properties([1080] * 40)
    thumbnails = images[[1] * 500].with_columns(pl.col("short_side") // 8)
    assert not plan_degradations(pl.concat([images, thumbnails]))[0]


@pytest.mark.parametrize("role", ["posted", "profile"])
def test_both_groups_get_the_same_file_of_a_recurring_image(tmp_path, role):
    sizes = (480, 360), (120, 90)
    paths = [
        save_image(make_image(i // 2, sizes[i % 2]), tmp_path / f"{i}.jpg")
        for i in range(ACCOUNT_COUNT)
    ]
    corpus = repair_images(make_corpus(paths, role), DataOptions(deduplicate_images=False))
    used = corpus.pictures["path"] if role == "posted" else corpus.accounts["profile_image"]
    assert used.to_list() == np.repeat(paths[1::2], 2).tolist()


def test_copies_share_an_id_and_other_images_do_not(tmp_path):
    paths = [
        save_image(make_image(seed).resize(size), tmp_path / f"{seed}-{name}", quality)
        for seed in range(5)
        for size, name, quality in [((300, 225), "a.png", 0), ((120, 90), "b.jpg", 60)]
    ]
    for index, color in enumerate([(100, 0, 0), (101, 0, 0), (0, 51, 0)]):
        paths.append(save_image(Image.new("RGB", (8, 8), color), tmp_path / f"{index}.png"))
    ids = assign_image_ids(read_image_properties([*paths, str(tmp_path / "missing")])["thumbnail"])
    assert (ids[:10:2] == ids[1:10:2]).all()
    assert len(set(ids)) == 8


@pytest.mark.parametrize("role", ["posted", "profile"])
def test_placeholder_is_kept_once(tmp_path, role):
    paths = [
        save_image(make_image(0 if i % 2 else i + 1), tmp_path / f"{i}.jpg", 80 + i % 10)
        for i in range(ACCOUNT_COUNT)
    ]
    corpus = make_corpus(paths, role)
    repaired = repair_images(corpus, DataOptions())
    assert repaired.repairs == {f"shared_{role}_images": 11}
    kept = repaired.accounts["profile_image"] if role == "profile" else repaired.pictures["path"]
    assert kept.count() == 13
    assert set(kept) > set(paths[::2])
    assert not repair_images(corpus, DataOptions(deduplicate_images=False)).repairs
    one_person = corpus.accounts.with_columns(person_id=pl.when(group="B").then(pl.lit("p")))
    assert not repair_images(
        dataclasses.replace(corpus, accounts=one_person), DataOptions()
    ).repairs


@pytest.mark.parametrize(("use_count", "expected"), [(1, 0), (2, 39)])
def test_widely_shared_image_is_a_meme_unless_accounts_repeat_it(use_count, expected):
    images = np.arange(1, 401).reshape(40, 10)
    images[::2, :use_count] = 0
    assert find_redundant_posted_uses(make_uses(images.tolist())).sum() == expected


@pytest.mark.parametrize("originals", [range(60), [0] * 15, [0]])
def test_images_of_cloned_accounts_are_kept_once(originals):
    images = np.arange(600).reshape(60, 10).tolist()
    uses = make_uses(images + [images[index] for index in originals])
    kept = uses.filter(~find_redundant_posted_uses(uses))
    assert sorted(kept["image"]) == list(range(600))


@pytest.mark.parametrize(("account_count", "pool_size"), [(200, 32), (40, 8), (120, 100)])
def test_independent_draws_from_a_pool_are_kept(account_count, pool_size):
    pools = np.arange(2 * pool_size).astype(str).reshape(2, -1).tolist()
    posts, _ = SyntheticCorpus(account_count, 100).generate_tables(pools)
    images = posts.drop_nulls().group_by("account_id").agg(pl.col("images").cast(int))
    assert not find_redundant_posted_uses(make_uses(images["images"].to_list())).any()


def test_real_images_are_not_harmonized(real_data):
    directory = real_data / "corpora/instagram"
    options = DataOptions(posts=directory / "posts.parquet", accounts=directory / "accounts.csv")
    assert repair_images(load_corpus(options), options).repairs == {}
