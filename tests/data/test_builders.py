import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import tensorflow_datasets as tfds

from datasets.super_tweets.super_tweets_dataset_builder import Builder
from polar_tf.config.data import DataOptions
from polar_tf.corpus.load import load_corpus
from polar_tf.data import shards
from polar_tf.errors import InputError
from polar_tf.studies.prepare import prepare_dataset, read_corpus

DATASET_DIRECTORY = Path(__file__).parents[2] / "datasets" / "super_tweets"


def build_dataset(keywords):
    options = DataOptions(**keywords)
    return prepare_dataset(read_corpus(options), options)


def list_shards(prepared):
    return sorted(prepared.get_records_directory("super_tweets").glob("*.tfrecord-*"))


def read_shards(prepared):
    return {path.name: path.read_bytes() for path in list_shards(prepared)}


def test_tfds_loads_dataset_without_polar_tf(study):
    prepared = build_dataset(study(image_signal=0.8))
    program = """
import json, sys
sys.modules["polar_tf"] = None
import tensorflow_datasets as tfds
splits, info = tfds.load(sys.argv[1], data_dir=sys.argv[2], with_info=True)
print(json.dumps([
    (int(e["row"]), split, e["account_id"].decode(), info.features["label"].int2str(e["label"]),
     e["text"].decode(), e["token_ids"].tolist(), e["ngram_ids"].tolist(),
     e["ngram_counts"].tolist(), e["images"].shape)
    for split, examples in tfds.as_numpy(splits).items() for e in examples
]))"""
    command = [sys.executable, "-c", program, prepared.name, prepared.data_directory]
    examples = sorted(json.loads(subprocess.check_output(command)))

    tables = prepared.tables
    posts = pl.read_parquet(prepared.data_directory.parent / "corpus" / "posts.parquet")
    assert len(examples) == posts.height // 20
    for row, split, account, group, text, tokens, ngrams, counts, images in examples:
        example_posts = posts.slice(20 * row, 20)
        assert {account} == set(example_posts["account_id"])
        assert split == f"fold{tables.get_units()['fold'][row]}"
        assert group == ("Coast", "Inland")[int(account[-1]) % 2]
        assert text == "\n".join(example_posts["text"])
        assert tables.tokens.vocabulary.gather(tokens).to_list() == text.split()
        np.testing.assert_array_equal(
            tables.count_ngrams().counts[[row]].toarray()[0, ngrams], counts
        )
        assert images == [2, 224, 224, 3]


def test_dataset_is_rebuilt_only_when_inputs_change(study):
    options = study(image_signal=0.8)
    first = build_dataset(options)
    mtimes = [path.stat().st_mtime_ns for path in list_shards(first)]
    posts = pl.read_parquet(options["posts"])
    posts.reverse().write_parquet(options["posts"])
    assert [path.stat().st_mtime_ns for path in list_shards(build_dataset(options))] == mtimes

    names = {first.name, build_dataset(options | {"posts_per_example": 10}).name}
    posts[0, "text"] += " more"
    posts.write_parquet(options["posts"])
    names.add(build_dataset(options).name)
    image_directory = Path(options["posts"]).with_name("pictures")
    shutil.copy(
        image_directory / "bars-0.png", image_directory.parent / posts["images"].drop_nulls().max()
    )
    names.add(build_dataset(options).name)
    assert len(names) == 4


def test_corrupt_files_are_rebuilt(study):
    options = study()
    prepared = build_dataset(options)
    expected = read_shards(prepared)
    shard = list_shards(prepared)[0]
    shard.write_bytes(shard.read_bytes()[:-1] + b"?")
    (prepared.tables_directory / "posts.parquet").write_bytes(b"")
    assert read_shards(build_dataset(options)) == expected


def test_finished_shards_survive_interruption(study, monkeypatch):
    options, write, calls = study(), shards.Shard.write, []

    def interrupt_second_write(shard):
        calls.append(shard.directory.name)
        if len(calls) == 2:
            raise KeyboardInterrupt
        write(shard)

    monkeypatch.setattr(shards.Shard, "write", interrupt_second_write)
    with pytest.raises(KeyboardInterrupt):
        build_dataset(options)
    assert len(list_shards(build_dataset(options))) == 2
    assert calls == ["0-0", "1-0", "1-0"]


def test_beam_writes_the_same_shards(study, tmp_path):
    pytest.importorskip("apache_beam")
    options = study(image_signal=0.8)
    in_memory = "direct_running_mode=in_memory"
    on_beam = options | {"data_dir": tmp_path / "beam", "beam_pipeline_options": in_memory}
    assert read_shards(build_dataset(on_beam)) == read_shards(build_dataset(options)) != {}


def test_changed_manual_directory_is_rebuilt(tmp_path):
    manual = shutil.copytree(DATASET_DIRECTORY / "dummy_data", tmp_path / "manual")

    def build_and_read_text():
        config = tfds.download.DownloadConfig(manual_dir=manual)
        Builder(data_dir=tmp_path).download_and_prepare(download_config=config)
        built = tfds.builder_from_directory(tmp_path / "super_tweets" / "1.0.0")
        return b"".join(example["text"].numpy() for example in built.as_dataset("all"))

    assert b"zebra" not in build_and_read_text()
    posts = pl.read_csv(manual / "posts.csv")
    posts[0, "text"] += " zebra"
    posts.write_csv(manual / "posts.csv")
    assert b"zebra" in build_and_read_text()


@pytest.mark.parametrize("file_format", ["array_record", "parquet", "riegeli"])
def test_builder_rejects_other_file_formats(file_format, tmp_path):
    message = f"--file_format must be tfrecord, but is {file_format}"
    with pytest.raises(InputError, match=message):
        Builder(data_dir=tmp_path, file_format=file_format)
    with pytest.raises(InputError, match=message):
        Builder(data_dir=tmp_path).download_and_prepare(file_format=file_format)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["max_examples_per_split", "num_shards", "max_shard_size"])
def test_builder_rejects_unsupported_download_config(name, tmp_path):
    config = tfds.download.DownloadConfig(manual_dir=DATASET_DIRECTORY / "dummy_data", **{name: 1})
    with pytest.raises(InputError, match=f"does not support --{name}"):
        Builder(data_dir=tmp_path).download_and_prepare(download_config=config)
    assert not list(tmp_path.iterdir())


class TestDummyData(tfds.testing.DatasetBuilderTestCase):
    DATASET_CLASS = Builder
    SPLITS = {f"fold{fold}": 4 for fold in range(5)}  # noqa: RUF012
    SKIP_CHECKSUMS = True
    SKIP_TF1_GRAPH_MODE = True
    # That would forbid the standard library's files, which the readers use.
    MOCK_OUT_FORBIDDEN_OS_FUNCTIONS = False


def test_label_feature_names_every_group(study):
    keywords = study(posts_per_account=20)
    accounts = pl.read_csv(keywords["accounts"]).with_columns(group=np.resize(["a", "b", "c"], 24))
    options = DataOptions(**keywords | {"accounts": accounts})
    prepared = prepare_dataset(load_corpus(options, pair_only=False), options, lambda _: None)
    builder = tfds.builder_from_directory(prepared.get_records_directory("super_tweets"))
    assert builder.info.features["label"].names == ["a", "b", "c"]
