"""Cross-validates a model from its spec."""

from polar_tf import runtime
from polar_tf.config.options import Options
from polar_tf.models.spec import ModelSpec
from polar_tf.statistics.accuracy import OutOfFoldPredictions
from polar_tf.training.classifier import Task, cross_validate


def evaluate_model(spec: ModelSpec, config: Options, task: Task) -> OutOfFoldPredictions:
    """Builds the classifier of `spec` from `config`, and returns its out-of-fold predictions."""
    if not spec.requires_tensorflow:
        return cross_validate(spec.build(config), task)
    runtime.import_tensorflow()
    from polar_tf.training.strategies import translate_tensorflow_errors

    with translate_tensorflow_errors(task.strategy_name):
        return cross_validate(spec.build(config), task)
