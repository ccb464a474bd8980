import csv
import json

import numpy as np
import pytest

from polar_tf import measure
from polar_tf.corpus.synthetic import SyntheticCorpus
from polar_tf.errors import InputError
from polar_tf.models import rbf_svm, tfidf_svm
from polar_tf.studies import sweep as study


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    posts, accounts = SyntheticCorpus(40, 60, text_signal=0.7).generate_tables()
    return {"posts": posts, "accounts": accounts, "data_dir": tmp_path_factory.mktemp("data")}


def write_vector_file(directory, size):
    path = directory / f"vectors{size}.txt"
    path.write_text(f"harbour{' 1.0' * size}\nmeadow{' -1.0' * size}\n")
    return path


def test_sweep_skips_cells_without_data_and_resumes(data, tmp_path, monkeypatch):
    models = "model=tfidf_svm,text_svm,picture_svm,lstm_vgg"
    grid = [models, "embedding_dim=2,3", "hidden_units=4,8"]
    vectors = [write_vector_file(tmp_path, size) for size in (3, 2)]
    options = data | {"grid": grid, "word_vector_files": vectors, "workdir": tmp_path / "run"}
    fits = []

    def interrupt_once(features, examples, split, seed, predict=rbf_svm.predict_with_rbf_svm):
        fits.append((features.shape[1], split.fold))
        if len(fits) == 8:
            raise KeyboardInterrupt
        return predict(features, examples, split, seed)

    monkeypatch.setattr(rbf_svm, "predict_with_rbf_svm", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        study.sweep(**options)
    result = study.sweep(**options)
    assert (len(fits), len(set(fits))) == (11, 10)
    assert [cell.model for cell in result.cells] == ["tfidf_svm", "text_svm", "text_svm"]
    assert min(cell.interval[0] for cell in result.cells) > 0.5
    assert "Not run: picture_svm" in repr(result)
    assert "Not run: lstm_vgg" in repr(result)

    alone = measure(**data, model="tfidf_svm", checks=False, workdir=tmp_path / "alone")
    report = tmp_path / "run" / "report"
    with (report / "tables" / "grid.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["tfidf_svm low"]) for row in rows] == [alone.interval[0]] * 2
    cells = json.loads((report / "result.json").read_text())["cells"]
    assert [cell["optimistic"] for cell in cells] == [True, False, False]
    assert "optimistic" in (report / "tables" / "grid.tex").read_text()
    assert len(list(tmp_path.glob("run/tensorboard/*/result/events*.hparams"))) == 3
    assert not any(tmp_path.name.encode() in path.read_bytes() for path in report.rglob("*.*"))


def test_cells_with_one_fingerprint_run_once(data, tmp_path, monkeypatch):
    fits, fit = [], tfidf_svm.LinearSVC.fit
    monkeypatch.setattr(tfidf_svm.LinearSVC, "fit", lambda *a: fits.append(a) or fit(*a))
    grid = ["picture_precision=int8,float32", "posts_per_example=20,10,999"]
    result = study.sweep(**data, model="tfidf_svm", grid=grid, workdir=tmp_path)
    assert [cell.examples for cell in result.cells] == [120, 120, 240, 240]
    assert len(fits) == 2 * result.cells[0].folds
    assert len(result.skipped) == 2
    assert not any(cell.optimistic for cell in result.cells)
    assert "†" not in f"{result} {result.report.read_text()}"


def test_text_svm_averages_first_tokens_and_padding(data, tmp_path, monkeypatch):
    calls, predict = [], rbf_svm.predict_with_rbf_svm
    monkeypatch.setattr(rbf_svm, "predict_with_rbf_svm", lambda *a: calls.append(a) or predict(*a))
    vectors = write_vector_file(tmp_path, 2)
    study.sweep(
        **data,
        model="text_svm",
        grid="timesteps=50,150",
        word_vectors=vectors,
        workdir=tmp_path / "run",
    )
    tokens = np.array(" ".join(data["posts"]["text"]).split()).reshape(-1, 140)
    values = (tokens == "harbour").astype(int) - (tokens == "meadow")
    truncated, padded = calls[0][0][:, 0], calls[-1][0][:, 0]
    assert truncated == pytest.approx(values[:, :50].mean(axis=1), abs=1e-5)
    assert np.var(150 * padded - values.sum(axis=1)) == pytest.approx(10 * 0.1, rel=0.4)


def test_input_errors_precede_any_output(data, tmp_path):
    options = data | {"workdir": tmp_path / "run"}
    with pytest.raises(InputError, match="needs word vectors of length 50"):
        study.sweep(**options, word_vectors=write_vector_file(tmp_path, 25))
    with pytest.raises(InputError, match="lstm_vgg needs pictures"):
        study.sweep(**options, grid="model=lstm_vgg,picture_svm")
    assert not (tmp_path / "run").exists()
