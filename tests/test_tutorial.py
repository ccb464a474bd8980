"""Runs the code blocks of docs/tutorial.md in order, on a small corpus with quick options."""

import functools
import re
import shlex
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt

import polar_tf
from polar_tf.corpus.synthetic_parties import PARTIES, SyntheticParties
from tests.commands import run_command

TUTORIAL = Path(__file__).parents[1] / "docs/tutorial.md"
QUICK_OPTIONS = {"model": "tfidf_svm", "folds": 2, "draws": 1}


def run_shell_line(line):
    program, *arguments = shlex.split(re.sub(r"--draws=\d+", "", line))
    if program != "python":
        subprocess.run(line, shell=True, check=True)
        return
    assert arguments[0] == "-m"
    command = arguments[1].removeprefix("polar_tf.")
    run_command(command, *arguments[2:])
    with Path("runs/tutorial/tutorial.cfg").open("a") as flagfile:
        if command == "demo":
            flagfile.writelines(f"--{name}={value}\n" for name, value in QUICK_OPTIONS.items())
        if command == "train":  # only the first run's checks are read
            flagfile.write("--nochecks\n")


def load_run(name):
    return polar_tf.load_result(f"runs/tutorial/{name}")


def test_tutorial_runs_and_finds_what_it_says(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    parties = [x._replace(account_count=x.account_count * 3 // 5) for x in PARTIES]
    small_corpus = functools.partial(
        SyntheticParties, parties, posts_per_account=100, event_factor=5
    )
    monkeypatch.setattr("polar_tf.studies.demo.SyntheticParties", small_corpus)
    quick_pairs = functools.partial(polar_tf.measure_pairs, checks=False, **QUICK_OPTIONS)
    monkeypatch.setitem(vars(polar_tf), "measure_pairs", quick_pairs)
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if language == "python":
            exec(code, {})
        else:
            for line in code.replace("\\\n", "").splitlines():
                run_shell_line(line)
    plt.close()

    pairs = load_run("pairs")
    assert [x.group for x in pairs.group_distances if x.is_outlier] == ["Summit"]
    assert [x.group for x in pairs.missing_groups] == ["Island"]
    assert "Summit Party" in pairs.report.read_text()
    assert {"leafpad", "sent from"} <= {term.text for term in load_run("blocs").checks.terms}
    assert load_run("cleaned").repairs["ignored_terms_1"] > 100
    comparison = polar_tf.compare_results(load_run("blocs"), load_run("cleaned"))
    assert "ignore_terms" in comparison.options
    assert "leafpad" in Path("runs/tutorial/blocs/private/term_contexts.csv").read_text()
    assert max(load_run("topics").topics, key=lambda x: x.accuracy).topic == "water"
    assert load_run("water").placebo.p_value == 0.05
    assert load_run("event").event.interval[0] > 0
    assert Path("runs/tutorial/figure1.pdf").is_file()
