import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from PIL import Image
from safetensors.numpy import save_file

from polar_tf import measure
from polar_tf.corpus.synthetic import SyntheticCorpus
from polar_tf.encoders import image_features, vgg_weights
from polar_tf.errors import InputError
from polar_tf.report.clusters import summarize_clusters
from polar_tf.studies import cluster as study
from polar_tf.studies.runner import RunOutputs
from polar_tf.studies.workdir import get_run_directory
from polar_tf.study_options.cluster import ClusterOptions
from tests import fake_vgg


@pytest.fixture
def color_images(tmp_path, monkeypatch):
    """Returns red, green and blue images, and options for a network that outputs their color."""
    head = np.zeros((1000, 4096), np.float16)
    head[:3, :3] = np.eye(3)  # tench, goldfish and great white shark
    tensors = {f"{name}.weight": np.zeros(1) for name in vgg_weights.BACKBONE}
    tensors |= {"head.fc.weight": head, "head.fc.bias": np.zeros(1000, np.float32)}
    save_file(tensors, tmp_path / "model.safetensors")

    def extract_color(batch):
        return np.pad(batch[:, 0, 0], ((0, 0), (0, 4093)))

    fake_vgg.install_network(extract_color, monkeypatch.setattr)
    rng = np.random.default_rng(0)
    paths_by_channel = [[str(tmp_path / f"secret-{c}-{n}.png") for n in range(8)] for c in range(3)]
    for channel, paths in enumerate(paths_by_channel):
        for path in paths:
            rgb = rng.integers(40, size=3) + 200 * (np.arange(3) == channel)
            Image.new("RGB", (8, 8), tuple(rgb.tolist())).save(path)
    directories = {"workdir": tmp_path / "run", "data_dir": tmp_path / "data"}
    return paths_by_channel, {"vgg_weights": tmp_path, "max_clusters": 5, **directories}


def test_cluster_finds_no_difference_from_one_account_with_200_copies(color_images):
    (red, green, blue), options = color_images
    posts, accounts = SyntheticCorpus(40, 60, image_signal=0.5).generate_tables([red, green + blue])
    copies = pl.DataFrame(
        {"post_id": [f"copy{n}" for n in range(200)], "text": [f"look {n}" for n in range(200)]}
    ).with_columns(account_id=pl.lit("account00000"), images=pl.lit(blue[0]))
    result = study.cluster(pl.concat([posts, copies], how="diagonal"), accounts, **options)
    largest = result.clusters[0]
    assert (largest.name, largest.size > 200) == ("animals: great white shark", True)
    assert largest.picture_p_value < 1e-6  # a false positive of the test by image
    assert result.significant_clusters == []
    assert not result.distributions_differ
    assert "no clear difference" in repr(result)
    assert [cluster.is_dominated for cluster in result.clusters] == [True, False, False]
    assert "One account posted most of" in repr(result)


def test_names_file_merges_clusters_and_applies_only_to_its_clustering(color_images, monkeypatch):
    (red, green, blue), options = color_images
    tables = SyntheticCorpus(40, 60, image_signal=0.8).generate_tables([red, green + blue])
    first = study.cluster(*tables, **options)
    assert {c.name: c.posted_more_by for c in first.clusters} == {
        "animals: tench": "Coast",
        "animals: goldfish": "Inland",
        "animals: great white shark": "Inland",
    }
    [names_path] = options["workdir"].glob("clusters/*/names.csv")
    assert len(list(names_path.parent.glob("*.jpg"))) == 4
    edited = names_path.read_bytes()
    for name in (b"animals: goldfish", b"animals: great white shark"):
        edited = edited.replace(name, b"=cool <b>")
    names_path.write_bytes(edited)

    assert "=cool <b>" not in [
        c.name for c in study.cluster(*tables, clusters=2, **options).clusters
    ]
    monkeypatch.setattr(study, "find_clusters", None)  # a rerun does not search again
    merged = study.cluster(*tables, **options)
    assert names_path.read_bytes() == edited
    assert {c.name: len(c.parts) for c in merged.clusters} == {"animals: tench": 1, "=cool <b>": 2}

    report = options["workdir"] / "report"
    saved = json.loads((report / "result.json").read_text())
    assert (saved["k"], sum(c["size"] for c in saved["clusters"])) == (3, 240)
    assert sum(c["shares"]["Coast"] for c in saved["clusters"]) == pytest.approx(1)
    assert all(c["q_value"] < 0.001 for c in saved["clusters"])
    assert saved["distribution_p_value"] < 0.001
    assert "cool <b>" not in (page := (report / "index.html").read_text())
    assert "=cool &lt;b&gt;" in page
    assert '"\'=cool <b>"' in (report / "tables" / "clusters.csv").read_text()
    estimates = merged.tables["estimates"].filter(analysis="cluster_share")
    assert estimates.height == 4
    assert (
        estimates["estimate"]
        .is_between(estimates["conf_low"], estimates["conf_high"])
        .all(ignore_nulls=False)
    )
    published = b"".join(path.read_bytes() for path in report.rglob("*.*"))
    for private in ("secret-", "account000", str(options["vgg_weights"]), "JFIF", "image/jpeg"):
        assert private.encode() not in published


def test_cluster_of_few_people_is_pooled_until_the_user_names_it(color_images, monkeypatch):
    (red, green, blue), options = color_images
    monkeypatch.setattr(study, "write_contact_sheets", lambda *_: None)
    posts, accounts = SyntheticCorpus(40, 60, image_signal=0.5).generate_tables([red, green])
    own_posts = pl.DataFrame({"post_id": blue, "text": blue, "images": blue})
    own_posts = own_posts.with_columns(account_id=pl.lit("account00000"))
    posts = pl.concat([posts, own_posts], how="diagonal")
    plan = study.plan_clustering(
        ClusterOptions.from_keywords(posts=posts, accounts=accounts, **options)
    )
    outputs = RunOutputs(options["workdir"])

    pooled = plan.analyze(outputs)
    assert (pooled.clusters[-1].name, pooled.pooled_count, pooled.renamed) == ("other", 1, False)
    assert "shark" not in str(pooled.clusters)

    [names_path] = outputs.directory.glob("clusters/*/names.csv")
    names_path.write_bytes(names_path.read_bytes().replace(b"animals: great white shark", b"blue"))
    named = plan.analyze(outputs)
    assert (named.clusters[-1].name, named.pooled_count) == ("blue", 0)
    assert "Fewer than 10 accounts posted “blue”" in summarize_clusters(named)


@pytest.mark.parametrize(
    ("options", "image_count", "expected"),
    [
        ({}, 200, range(2, 11)),
        ({}, 10**6, range(2, 41)),
        ({}, 5, range(2, 3)),
        ({"min_clusters": 50}, 200, range(50, 51)),
        ({"max_clusters": 40}, 200, range(2, 41)),
        ({"clusters": 30}, 200, range(30, 31)),
    ],
)
def test_only_the_default_search_is_bounded_by_the_data(options, image_count, expected):
    assert ClusterOptions(**options).get_candidates(image_count) == expected


@pytest.mark.parametrize(("max_clusters", "format_version"), [(40, 2), (None, 1), (40, 1)])
def test_names_edited_under_earlier_defaults_still_apply(
    color_images, tmp_path, monkeypatch, max_clusters, format_version
):
    (red, green, blue), options = color_images
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(study, "write_contact_sheets", lambda *_: None)
    posts, accounts = SyntheticCorpus(24, 40).generate_tables([red, green + blue])
    options = ClusterOptions(posts=posts, accounts=accounts, vgg_weights=tmp_path)
    with monkeypatch.context() as patch:
        patch.setitem(image_features._FORMAT_VERSIONS, "int8", format_version)
        earlier = study.plan_clustering(replace(options, max_clusters=max_clusters))
        outputs = RunOutputs(get_run_directory(options, "cluster", earlier.directory_key))
        earlier.analyze(outputs)
    shutil.rmtree(options.data_directory / "picture_features")
    assert study.plan_clustering(options).directory_key != earlier.directory_key

    [names_path] = outputs.directory.glob("clusters/*/names.csv")
    names_path.write_bytes(names_path.read_bytes().replace(b"tench", b"red"))
    assert study.plan_clustering(options).directory_key == earlier.directory_key


def test_cluster_rejects_too_few_images_before_writing(color_images):
    (red, green, _), options = color_images
    with pytest.raises(InputError, match="0 accounts with a picture"):
        study.cluster(*SyntheticCorpus(40, 20).generate_tables(), **options)
    with pytest.raises(InputError, match="30 clusters need at least 31 different pictures"):
        study.cluster(
            *SyntheticCorpus(40, 20).generate_tables([red, green]), clusters=30, **options
        )
    assert not options["workdir"].exists()


def test_vgg16_detects_a_synthetic_preference_for_dogs(real_data, tmp_path):
    photos = sorted(map(str, (real_data / "photos").iterdir()))
    dogs, birds = photos[180:200], photos[127:147]
    posts, accounts = SyntheticCorpus(60, 100, image_signal=0.75).generate_tables([dogs, birds])
    shared_options = {"posts": posts, "accounts": accounts, "data_dir": tmp_path / "data"}

    result = study.cluster(**shared_options, max_clusters=4, workdir=tmp_path / "run")
    verdicts = {(c.name.split()[0], c.posted_more_by) for c in result.significant_clusters}
    assert verdicts == {("dogs", "Coast"), ("birds", "Inland")}

    result = measure(**shared_options, model="picture_svm", checks=False, workdir=tmp_path / "svm")
    assert result.accuracy == pytest.approx(0.75, abs=0.06)
