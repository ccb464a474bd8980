"""The model `vgg_finetune`: all of VGG16 under a new softmax, trained on single images."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass

import keras
import numpy as np

from polar_tf.config.models import FineTuningConfig
from polar_tf.data.inputs import make_jpeg_inputs
from polar_tf.encoders import vgg_network
from polar_tf.training import hyperparameters, networks
from polar_tf.training.classifier import FittedSplit, Task
from polar_tf.training.trainer import Trainer


@dataclass(frozen=True)
class FineTunedVgg:
    config: FineTuningConfig

    def fit_splits(self, task: Task) -> Iterator[FittedSplit]:
        assert task.features.image_cache
        weights = task.features.image_cache.weights
        task = dataclasses.replace(task, checkpoints=task.checkpoints.with_key(weights.fingerprint))
        with task.strategy.scope():
            backbone, head = (
                vgg_network.build_vgg16(self.config.dtype),
                networks.build_logits_layer(),
            )
            image = keras.Input(backbone.input_shape[1:], name="image")
            model = networks.build_softmax_model(
                {"image": image}, head(backbone(image)), "vgg_finetune"
            )
        inputs = make_jpeg_inputs(
            task.features.read_records("posted_pictures", {"image": np.uint8})["image"]
        )
        log_odds = networks.build_log_odds_model(model)
        trainer = Trainer("vgg16", task, log_odds, inputs, hyperparameters.FINE_TUNING, self.config)
        for split in task.splits:
            vgg_network.load_imagenet_weights(backbone, weights)
            networks.reset_to_zeros(head)
            scores = trainer.fit(split)
            networks.save_model(task, split, model)
            yield FittedSplit(scores)
