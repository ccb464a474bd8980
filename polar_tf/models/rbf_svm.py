"""The paper's RBF-kernel SVMs: exact on few examples, and approximated on many."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import SGDClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from polar_tf import runtime
from polar_tf.config.models import WordVectorConfig
from polar_tf.data.ragged import concatenate_arrays, split_into_batches
from polar_tf.statistics.splits import ExampleMetadata, Split
from polar_tf.training.classifier import Classifier, FittedSplit, PerSplitClassifier, Task

# The exact solver holds the whole kernel matrix, which at this size takes 0.5 GB.
MAX_EXACT_EXAMPLES = 8000
LANDMARK_COUNT = 2000
_POOL_SIZE = 10
_SGD_EPOCHS = 20
_BATCH_SIZE = 2000


def build_text_svm(config: WordVectorConfig) -> Classifier:
    """Returns an SVM on the mean word vector, with the LSTM's own truncation and padding."""

    @functools.cache
    def get_inputs(task: Task) -> Callable:
        runtime.import_tensorflow()
        from polar_tf.data.inputs import make_token_inputs

        return make_token_inputs(task.features.load_token_ids(), config.timesteps)

    @functools.cache
    def get_vectors(task: Task) -> dict[Split, np.ndarray]:
        all_vectors = task.features.get_word_vectors(config, task.splits, task.seed)
        return dict(zip(task.splits, all_vectors, strict=True))

    def fit_predict(task: Task, split: Split) -> np.ndarray:
        inputs = get_inputs(task)
        from polar_tf.models.lstm_layers import build_mean_vector_model

        model = build_mean_vector_model(get_vectors(task)[split], config.timesteps, task.seed)
        features = _map_batches(
            lambda rows: model(inputs(rows)["token_ids"]).numpy(), np.arange(len(task.examples))
        )
        return predict_with_rbf_svm(features, task.examples, split, task.seed)

    return PerSplitClassifier(fit_predict, "text_svm")


@dataclass(frozen=True)
class ImageSvm:
    """An SVM on each image's fc2 or, with `pools_logits`, its pooled logits."""

    pools_logits: bool = False

    def fit_splits(self, task: Task) -> Iterable[FittedSplit]:
        features, cache = task.features.image_features, task.features.image_cache
        assert features is not None and cache
        if self.pools_logits:
            features = pool_logits(cache.compute_logits(features))
        return PerSplitClassifier(
            lambda _, split: predict_with_rbf_svm(features, task.examples, split, task.seed),
            ["image_svm", dataclasses.asdict(self), cache.fingerprint],
        ).fit_splits(task)


def pool_logits(logits: np.ndarray) -> np.ndarray:
    """Reduces [images, 1000] to [images, 100], by the maximum of each ten consecutive logits."""
    return logits.reshape(len(logits), -1, _POOL_SIZE).max(axis=2)


def predict_with_rbf_svm(
    features: np.ndarray,
    examples: ExampleMetadata,
    split: Split,
    seed: int,
    max_exact_examples: int = MAX_EXACT_EXAMPLES,
) -> np.ndarray:
    """Fits an SVM with C = 1 and returns the test scores, which are 0 if no feature varies."""
    train, training = split.train, examples[split.train]
    scaler = StandardScaler()
    for rows in split_into_batches(train, len(train), _BATCH_SIZE):
        scaler.partial_fit(features[rows].astype(np.float32))
    deviations = np.sqrt(scaler.var_)
    if deviations.max() < 1e-9:
        return np.zeros(len(split.test))
    # The floor keeps a feature that is almost constant in training from dominating a test score.
    scales = np.maximum(deviations, 0.1 * deviations.mean())
    # With a total variance of 1, scikit-learn's gamma="scale" is 1.
    scaler.scale_ = scales * np.linalg.norm(deviations / scales)

    def standardize(rows: np.ndarray) -> np.ndarray:
        return scaler.transform(features[rows].astype(np.float32), copy=False)

    if len(train) <= max_exact_examples:
        transform = functools.partial(rbf_kernel, Y=standardize(train), gamma=1)
        svm = SVC(kernel="precomputed")
    else:
        landmarks = standardize(np.random.default_rng(seed).permutation(train)[:LANDMARK_COUNT])
        nystroem = Nystroem(gamma=1, n_components=len(landmarks), random_state=seed)
        # SGD finds an intercept slowly, and needs almost none on centered features.
        mean = nystroem.fit_transform(landmarks).mean(axis=0)

        def transform(values: np.ndarray) -> np.ndarray:  # type: ignore[misc]
            return nystroem.transform(values) - mean

        # The same objective. LinearSVC would copy the features at four times their size.
        svm = SGDClassifier(
            alpha=1 / len(train),
            max_iter=_SGD_EPOCHS,
            tol=None,
            average=2 * len(train),
            random_state=seed,
        )
    train_features = _map_batches(lambda rows: transform(standardize(rows)), train)
    svm.fit(train_features, training.labels, sample_weight=training.sample_weights)
    return _map_batches(
        lambda rows: svm.decision_function(transform(standardize(rows))), split.test
    )[:, 0]


def _map_batches(function: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Returns `function(rows)` as float32, [rows, values], computed a batch at a time."""
    batches = (
        function(batch).ravel() for batch in split_into_batches(rows, len(rows), _BATCH_SIZE)
    )
    return concatenate_arrays(batches, np.float32).reshape(len(rows), -1)
