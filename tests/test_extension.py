import polar_tf
from polar_tf.diagnostics.registry import DIAGNOSTICS, Diagnostic
from polar_tf.models.registry import MODELS
from tests import toy_check, toy_model


def test_toy_model_and_toy_check_appear_in_report(study, request):
    MODELS.append(toy_model.SPEC)
    DIAGNOSTICS.append(Diagnostic("first_accounts", toy_check.check_first_accounts))
    request.addfinalizer(MODELS.pop)
    request.addfinalizer(DIAGNOSTICS.pop)

    result = polar_tf.measure(**study(text_signal=1.0), model="keyword")
    assert result.accuracy > 0.9
    assert [row.accounts for row in result.checks.answers[-1].rows] == [12]
    page = result.report.read_text("utf-8")
    assert "a rule that looks for one keyword" in page
    assert "first twelve" in page.lower()
    assert result.report.with_name("tables").joinpath("first_accounts.csv").is_file()
