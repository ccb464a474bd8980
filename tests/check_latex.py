"""Compiles the LaTeX tables of every study. Run it with `make check-latex`; it needs pdflatex."""

import re
import subprocess

import polars as pl
import pytest

import polar_tf
from polar_tf.corpus.synthetic import SyntheticCorpus
from polar_tf.encoders.image_features import ImageFeatureCache
from polar_tf.report.tables import Column, Table

GROUPS = ["[R&D] 100% #1_$ 民主党", r"*\end{table} ~^|<Möre>-- Россия 🗳"]
TERMS = {"harbour": "移民", "tide": "#r_and_d", "meadow": "πόλη", "barns": "don't", "dunes": "łąka"}
COVARIATE = "born_in {%}"
PREAMBLE = r"\documentclass{article}\usepackage{booktabs}\setlength{\textwidth}{6in}"
TOPICS = {"Sea & 海": ["gulls", "łąka", "移民"], "land_use %": ["harvest", "orchard", "πόλη"]}
STUDIES = {
    "measure": ("measure", {"by": COVARIATE, "placebo": 2}),
    "pairs": ("measure_pairs", {"draws": 1}),
    "topics": ("measure_topics", {"dictionary": TOPICS, "draws": 1}),
    "trend": ("measure_trend", {"draws": 1}),
    "event": ("measure_trend", {"event": "2025-01-01", "window": "4m", "draws": 1}),
    "sweep": ("run_sweep", {"grid": ["model=ngram,tfidf_svm", "posts_per_example=10,20"]}),
    "cluster": ("cluster_images", {"clusters": 2}),
}


def compile_tables(paths, directory):
    """Asserts that the tables compile, have distinct labels and fit the height of a page."""
    body = "".join(f"{path.read_text(encoding='utf-8')}\\clearpage\n" for path in paths)
    document = f"{PREAMBLE}\\begin{{document}}\n{body}\\end{{document}}\n"
    (directory / "tables.tex").write_text(document, encoding="utf-8")
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "tables.tex"]
    process = subprocess.run(command, cwd=directory, capture_output=True, errors="replace")
    assert process.returncode == 0, process.stdout[-2000:]
    assert "Float too large" not in process.stdout
    assert len(set(re.findall(r"\\label\{tab:.+?\}", body))) == len(paths) > 0


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("corpus")
    SyntheticCorpus(accounts=48, posts_per_account=60, text_signal=0.8).write(directory)
    posts = pl.read_parquet(directory / "posts.parquet")
    posts.with_columns(pl.col("text").str.replace_many(TERMS)).write_parquet(
        directory / "x.parquet"
    )
    accounts = pl.read_csv(directory / "accounts.csv").with_columns(
        pl.Series("group", GROUPS * 24), pl.Series(COVARIATE, ["<1 & $"] * 24 + ["a\\b"] * 24)
    )
    return {"posts": directory / "x.parquet", "accounts": accounts, "data_dir": directory / "data"}


@pytest.mark.parametrize("study", STUDIES)
def test_tables_of_study_compile(study, inputs, fake_vgg, monkeypatch, tmp_path):
    monkeypatch.setattr(ImageFeatureCache, "compute_logits", lambda _, fc2: fc2[:, :1000])
    function_name, options = STUDIES[study]
    if study == "pairs":
        groups = pl.Series("group", GROUPS * 16 + ["«Third» _"] * 16)
        inputs = inputs | {"accounts": inputs["accounts"].with_columns(groups)}
    result = getattr(polar_tf, function_name)(
        **inputs, **options, folds=2, workdir=tmp_path / "run"
    )
    compile_tables(sorted(result.report.parent.glob("tables/*.tex")), tmp_path)


def test_long_table_of_any_characters_compiles(tmp_path):
    codes = [*range(0x20, 0x600), *range(0x2000, 0x2200), *range(0x1F300, 0x1F340)]
    rows = [(chr(code), f"a{chr(code) * 2}b", code) for code in codes]
    rows.append(("many words " * 30, "", None))
    table = Table("t", "“Title” 党", [Column("A"), Column("B " * 40), Column("C", str)], rows)
    (tmp_path / "t.tex").write_text(table.to_latex("tab:t"), encoding="utf-8")
    compile_tables([tmp_path / "t.tex"], tmp_path)
