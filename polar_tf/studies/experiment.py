"""One model on one prepared data set."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from polar_tf.config.models import FineTuningConfig
from polar_tf.data.examples import ExampleTables
from polar_tf.data.prepared import PreparedDataset, ensure_records
from polar_tf.data.validation import get_test_folds, validate_group_sizes
from polar_tf.encoders.image_features import ImageFeatureCache
from polar_tf.errors import InputError
from polar_tf.models.evaluation import evaluate_model
from polar_tf.results.base import Provenance
from polar_tf.statistics.accuracy import OutOfFoldPredictions
from polar_tf.statistics.splits import ExampleMetadata
from polar_tf.studies.provenance import build_provenance
from polar_tf.studies.runner import RunOutputs
from polar_tf.study_options.measure import MeasureOptions, ModelOptions
from polar_tf.training.classifier import Task
from polar_tf.training.features import Features, encode_images, select_images


def validate_tables(tables: ExampleTables, options: MeasureOptions) -> None:
    """Raises InputError unless the model can be trained and tested on `tables`."""
    validate_group_sizes(tables, options.model_spec.unit, options.split == "single")
    validate_model_inputs(tables, options)


def validate_model_inputs(tables: ExampleTables, options: ModelOptions) -> None:
    """Raises InputError if `tables` lacks the images or the shared tokens that the model reads."""
    spec = options.model_spec
    if spec.requires_images and not tables.has_images:
        raise InputError(
            f"--model={spec.name} needs pictures, and no super-tweet has one. Give them with "
            "--images or an images column, or use another model."
        )
    if spec.unit == "super-tweet" and not len(tables.ngrams):
        raise InputError("No token is used by several accounts, so there is nothing to compare.")


@dataclass(frozen=True)
class Experiment:
    dataset: PreparedDataset
    options: ModelOptions

    @cached_property
    def image_cache(self) -> ImageFeatureCache | None:
        """None unless the model reads images and there are some."""
        spec = self.options.model_spec
        if spec.image_input and (spec.unit != "super-tweet" or self.dataset.tables.has_images):
            digests = select_images(self.dataset.tables, spec.unit)["digest"].to_list()
            return ImageFeatureCache.from_options(
                self.options, self.dataset.data_directory, digests
            )
        return None

    @cached_property
    def key(self) -> list[Any]:
        """Everything that determines the fitted models."""
        options = self.options
        images = self.image_cache and self.image_cache.fingerprint
        return [
            self.dataset.fingerprint,
            options.seed,
            options.model,
            options.model_config.to_cache_key(),
            images,
        ]

    def describe_model(self) -> dict[str, Any]:
        """Returns the fields on the model that the results of all studies with one share."""
        options, spec, uses_images = self.options, self.options.model_spec, bool(self.image_cache)
        return {
            "model": spec.name,
            "model_description": spec.describe(options.to_public_dict(), uses_images),
            "unit": spec.unit,
            "posts_per_example": self.dataset.tables.posts_per_example,
            "tokens_read": options.timesteps if spec.reads_word_vectors else None,
            "uses_pictures": uses_images,
        }

    def build_provenance(self) -> Provenance:
        """Returns the provenance, with the example size that was used in place of the default."""
        tables = self.dataset.tables
        options = replace(
            self.options, posts_per_example=tables.posts_per_example, min_tokens=tables.min_tokens
        )
        return build_provenance(options, self.dataset.input_fingerprints)

    @property
    def precision(self) -> str:
        """The arithmetic of the network that is fine-tuned, or else of the image features."""
        if isinstance(config := self.options.model_config, FineTuningConfig):
            return config.dtype
        return self.image_cache.precision if self.image_cache else "float32"

    def load_features(self) -> Features:
        spec, cache = self.options.model_spec, self.image_cache
        if spec.image_input == "pixels":
            ensure_records(self.dataset, "posted_pictures", self.options.beam_pipeline_options)
        images = (
            encode_images(self.dataset, spec.unit, cache)
            if cache and spec.image_input == "features"
            else None
        )
        return Features(self.dataset.tables, self.dataset, images, cache)

    def evaluate(
        self,
        features: Features,
        is_single_split: bool = False,
        labels: np.ndarray | None = None,
        **task_attributes: Any,
    ) -> OutOfFoldPredictions:
        """Cross-validates the model on `features`, which may be those of a view.

        Args:
            labels: Overrides the group of each example, [examples].
        """
        options = self.options
        examples = ExampleMetadata.from_table(features.tables.get_units(options.model_spec.unit))
        if labels is not None:
            examples = replace(examples, labels=labels)
        folds = get_test_folds(features.tables, options.model_spec.unit, is_single_split)
        task = Task.from_features(
            features,
            examples,
            folds,
            seed=options.seed,
            strategy_name=options.strategy,
            **task_attributes,
        )
        return evaluate_model(options.model_spec, options.model_config, task)

    def train(
        self, features: Features, outputs: RunOutputs, is_single_split: bool
    ) -> OutOfFoldPredictions:
        """Cross-validates on the whole data set, and saves models, curves and scores."""
        # Without the model's name, so that models with a common branch share its checkpoints.
        key = self.dataset.fingerprint, self.options.seed, self.options.model_config.to_cache_key()
        predictions = self.evaluate(
            features,
            is_single_split,
            checkpoints=outputs.checkpoints.with_key(*key),
            summaries=outputs.summaries,
            model_directory=outputs.model_directory,
        )
        outputs.save_predictions(predictions, self.dataset.tables.accounts["account_id"])
        return predictions
