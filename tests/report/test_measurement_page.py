"""The report of a checked measurement, as files and in a browser."""

import csv
import dataclasses
import html
import json
import os
import re
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import polars as pl
import pytest
from msgspec import structs

import polar_tf
from polar_tf.corpus.ledger import FollowerCounts
from polar_tf.report.measurement import build_measurement_page
from polar_tf.report.publishing import load_result, write_report
from tests.measurements import add_partisan_word, make_corpus, measure_corpus

GROUPS = ("<script>alert(1)</script>", "=1+1")
COVARIATE = "../<img src=x onerror=alert(2)>"
TERM = "=cmd|<b>"

# Loads the page in a frame as narrow as a phone, and describes what the browser corpus of it.
INSPECTOR = """<meta charset="utf-8"><iframe style="width: 360px" srcdoc="{page}"></iframe>
<pre></pre><script>onload = () => {{
  const page = frames[0].document, root = page.documentElement;
  page.querySelectorAll("details").forEach(details => details.open = true);
  document.querySelector("pre").textContent = JSON.stringify({{
    heading: page.querySelector("h1").textContent,
    text: page.body.innerText,
    active: page.querySelectorAll("script, [onerror], [href]:not([href^=data])").length,
    drawn: [...page.images].map(image => image.src.startsWith("data:") && image.naturalWidth > 0),
    overflow: root.scrollWidth - root.clientWidth,
  }});
}}</script>"""


@pytest.fixture(scope="module")
def result():
    corpus = make_corpus(add_partisan_word, **{COVARIATE: ["@SUM(A1)"] * 30 + ["$\\x$"] * 30})
    renamed = pl.col("group").replace(corpus.groups, GROUPS)
    corpus = dataclasses.replace(
        corpus, groups=GROUPS, accounts=corpus.accounts.with_columns(renamed)
    )
    actual = measure_corpus(corpus, by=(COVARIATE,))
    terms = [structs.replace(term, text=TERM) for term in actual.checks.terms]
    return structs.replace(
        actual,
        checks=structs.replace(actual.checks, terms=terms),
        followers=FollowerCounts(dict(zip(GROUPS, (900, 700), strict=True)), 55),
    )


@pytest.fixture(scope="module")
def report(result, tmp_path_factory):
    directory = tmp_path_factory.mktemp("run") / "report"
    write_report(result, directory)
    return directory


def test_result_json_has_the_public_keys(result, report):
    actual = json.loads((report / "result.json").read_bytes())
    expected = {
        "format_version": 1,
        "accuracy": result.accuracy,
        "interval": list(result.interval),
        "p_value": result.p_value,
        "model": "fusion",
        "posts_per_example": 5,
        "examples": 360,
        "accounts": dict.fromkeys(GROUPS, 30),
        "dataset": "super_tweets/0123",
        "ledger": {"read": 1800, "kept": 1800, "dropped": {}},
        "unit": "super-tweet",
        "precision": "float32",
    }
    assert {key: actual[key] for key in expected} == expected
    assert actual["followers"]["only"] == dict(zip(GROUPS, (845, 645), strict=True))


def test_every_figure_and_table_is_a_file_in_two_formats(report):
    def get_stems(pattern):
        return {path.stem for path in report.glob(pattern)}

    figures = {"accuracy", "posts_per_example", "terms", "term_lean", "post_lengths"}
    assert get_stems("figures/*.svg") == get_stems("figures/*.pdf") == figures
    assert get_stems("tables/*.csv") - {"all_terms"} == get_stems("tables/*.tex")
    assert get_stems("tables/*.tex") > {*figures, "data", "ledger"} - {"term_lean"}
    assert [path.name for path in report.parent.iterdir()] == ["report"]


def test_report_points_to_no_account_post_file_or_directory(tmp_path):
    def mention_account(rng, account, day):
        """Each group keeps naming one account, in every way. Unfiltered, these lead the terms."""
        name = f"member{account % 2:03}"
        spellings = (
            f"@{name}",
            f"#{name}",
            name,
            f"{name}@mail.example",
            f"https://x.example/{name}",
        )
        words = [*spellings, f"555-010{account % 2}", ("union", "liberty")[account % 2]]
        return " ".join(rng.permutation(words))

    corpus = make_corpus(mention_account, name=[f"Surname {number}th" for number in range(60)])
    inputs = {name: tmp_path / f"secret_{name}.csv" for name in ("posts", "accounts")}
    corpus.posts.write_csv(inputs["posts"])
    corpus.accounts.write_csv(inputs["accounts"])
    with inputs["posts"].open("a") as file:
        file.write("a,broken,row,with,too,many,cells\n")
    paths = inputs | {"workdir": tmp_path / "run", "data_dir": tmp_path / "data"}
    # The mentions are one template, which would be removed as a signature or merge the accounts.
    options = {"harmonize": False, "merge_duplicates": False}
    options |= {"folds": 2, "epochs": 1, "posts_per_example": 5}
    result = polar_tf.measure(model="ngram", by="name", **options, **paths)
    assert result.ledger.dropped["broken"] == 1
    assert {"union", "liberty"} <= {term.text for term in result.checks.terms}

    files = [path for path in (tmp_path / "run" / "report").rglob("*") if path.is_file()]
    assert len(files) > 20
    published = "\n".join([str(result), *(f"{path.name} {extract_text(path)}" for path in files)])
    secrets = [*corpus.accounts["account_id"], "surname", ".example", "555-010", "secret_"]
    secrets += [tmp_path.name, str(tmp_path.parent), sys.prefix, str(Path.cwd())]
    secrets += [" ".join(text.split()[:4]) for text in corpus.posts["text"][::10]]
    published = published.lower()
    assert [secret for secret in secrets if secret.lower() in published] == []


def extract_text(path):
    """Returns a file's text. A PDF's is in compressed streams, with two bytes for a character."""
    content = path.read_bytes()
    for stream in re.findall(rb"/FlateDecode.*?stream\n(.*?)endstream", content, re.S):
        content += zlib.decompressobj().decompress(stream).replace(b"\0", b"")
    return content.decode(errors="ignore")


def test_no_spreadsheet_cell_is_a_formula(report):
    cells = set()
    for path in report.glob("tables/*.csv"):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        cells |= {x for row in csv.reader(lines, quoting=csv.QUOTE_NONNUMERIC) for x in row}
    assert {"'=1+1", f"'{TERM}", "'@SUM(A1)"} <= cells
    assert not [x for x in cells if isinstance(x, str) and x.startswith(("=", "+", "-", "@"))]


def test_methods_give_the_numbers_of_the_run(result):
    methods = build_measurement_page(result).context["methods"]
    for fact in ("1,800 posts", "every 5 consecutive", "under 25 tokens", "55 accounts in both"):
        assert fact in methods
    assert f"{result.accuracy:.1%} (95% interval {result.interval[0]:.1%}" in methods


def test_result_prints_summary_and_renders_in_notebook(report):
    result = load_result(report)
    assert f"{result.accuracy:.1%} (95% interval" in str(result)
    assert re.fullmatch(r"<iframe [^<>]+></iframe>", result._repr_html_())


def test_chance_is_not_announced_as_a_finding():
    page = build_measurement_page(measure_corpus(make_corpus(), checks=False)).render_html()
    assert "could not reliably tell left from right" in page
    assert "The checks were turned off" in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_browser_shows_names_as_text_and_fits_the_page_on_a_phone(report, tmp_path):
    page = html.escape((report / "index.html").read_text(encoding="utf-8"))
    (tmp_path / "inspect.html").write_text(INSPECTOR.format(page=page), encoding="utf-8")
    command = ["chromium", "--headless", "--disable-gpu", "--disable-background-networking"]
    command += ["--disable-component-update", "--no-first-run"]
    command += ["--no-sandbox"] if os.geteuid() == 0 else []
    command += [f"--user-data-dir={tmp_path}/profile", "--dump-dom", f"{tmp_path}/inspect.html"]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    rendered = json.loads(html.unescape(re.search(r"<pre>(.+?)</pre>", dom, re.S)[1]))
    assert all(group in rendered["heading"] for group in GROUPS)
    assert TERM in rendered["text"]
    assert COVARIATE in rendered["text"]
    assert (rendered["active"], rendered["drawn"], rendered["overflow"]) == (0, [True, True], 0)
