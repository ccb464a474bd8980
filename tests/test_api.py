import inspect
import runpy
import threading

import pytest

import polar_tf
from polar_tf import progress
from polar_tf.cli.commands import COMMANDS, RESULT_COMMANDS

COMMANDS_BY_FUNCTION = {
    "measure": "train",
    "measure_pairs": "pairs",
    "measure_topics": "topics",
    "measure_trend": "trend",
    "run_sweep": "sweep",
    "cluster_images": "cluster",
}


@pytest.mark.parametrize(("name", "command"), COMMANDS_BY_FUNCTION.items())
def test_signature_has_every_flag_with_its_default(name, command):
    function = getattr(polar_tf, name)
    parameters = inspect.signature(function).parameters
    expected = {spec.name: spec.default for spec in COMMANDS[command].get_specs()}
    assert {name: parameter.default for name, parameter in parameters.items()} == expected
    assert list(parameters)[:2] == ["posts", "accounts"]
    assert "seed: Seeds every random choice. Default: 0." in function.__doc__


def test_package_lists_the_commands(monkeypatch, capsys):
    monkeypatch.setattr("sys.argv", ["polar_tf"])
    runpy.run_module("polar_tf", run_name="__main__")
    first_words = {line.split()[0] for line in capsys.readouterr().out.splitlines() if line}
    assert first_words >= {"demo", *COMMANDS, *RESULT_COMMANDS}


def test_only_a_slow_step_is_logged(monkeypatch):
    messages, is_logged = [], threading.Event()
    monkeypatch.setattr(progress.logger, "info", lambda x: (messages.append(x), is_logged.set()))
    with progress.log_if_slow("Fast"):
        pass
    monkeypatch.setattr(progress, "_SLOW_STEP_SECONDS", 0)
    with progress.log_if_slow("Slow"):
        is_logged.wait(60)
    assert messages == ["Slow (0 s so far)."]
