import json
import re

import pytest

from tests.commands import run_command


def test_demo_measures_close_to_the_best_possible_accuracy(fake_vgg, tmp_path, capsys):
    run_command("demo", f"--workdir={tmp_path}/run", "--folds=2", "--nochecks")
    result = json.loads((tmp_path / "run/report/result.json").read_bytes())
    best, measured = re.search(
        r"corpus: (\S+)%\. Measured: (\S+)%", capsys.readouterr().out
    ).groups()
    assert float(measured) == pytest.approx(100 * result["accuracy"], abs=0.05)
    assert float(measured) == pytest.approx(float(best), abs=4)
    assert result["uses_pictures"]


def test_demo_refuses_other_posts(tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        run_command("demo", f"--workdir={tmp_path}/run", f"--posts={tmp_path}/posts.csv")
    assert "run polar_tf.train" in capsys.readouterr().err
