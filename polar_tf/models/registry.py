"""The models that `--model` can name. To add one, write its module and list its spec here."""

from typing import TYPE_CHECKING

from polar_tf.config.models import FineTuningConfig, LstmConfig, StoppingConfig, WordVectorConfig
from polar_tf.config.options import Options
from polar_tf.models.spec import ModelSpec

if TYPE_CHECKING:
    from polar_tf.training.classifier import Classifier


def _build_fusion(config: StoppingConfig) -> Classifier:
    from polar_tf.models.fusion import build_fusion

    return build_fusion(config)


def _build_ngram(config: StoppingConfig) -> Classifier:
    from polar_tf.models.fusion import build_fusion

    return build_fusion(config, has_only_ngrams=True)


def _build_lstm(config: LstmConfig) -> Classifier:
    from polar_tf.models.lstm import LstmClassifier

    return LstmClassifier(config)


def _build_lstm_vgg(config: LstmConfig) -> Classifier:
    from polar_tf.models.lstm import build_lstm_vgg

    return build_lstm_vgg(config)


def _build_vgg_finetune(config: FineTuningConfig) -> Classifier:
    from polar_tf.models.vgg_finetune import FineTunedVgg

    return FineTunedVgg(config)


def _build_text_svm(config: WordVectorConfig) -> Classifier:
    from polar_tf.models.rbf_svm import build_text_svm

    return build_text_svm(config)


def _build_image_svm(_: Options, pools_logits: bool = False) -> Classifier:
    from polar_tf.models.rbf_svm import ImageSvm

    return ImageSvm(pools_logits)


def _build_tfidf_svm(_: Options, equalizes_groups: bool = False) -> Classifier:
    from polar_tf.models.tfidf_svm import build_tfidf_svm

    return build_tfidf_svm(equalizes_groups)


_TOKENS = "a super-tweet's first {timesteps} tokens"
_LSTM = f"an LSTM ({{hidden_units}} units, {{pooling}} output) over {_TOKENS}"
_VISUAL = "the mean VGG16 features of a super-tweet's pictures"
_TFIDF_SVM = "a linear SVM on the TF-IDF of words and word pairs"
_TEXT_BRANCHES = (
    "a softmax over a linear model of words and word pairs, weighted by how many of each group's "
    "training accounts use them and fitted to short runs of posts, and a naive Bayes score of "
    "marker terms"
)

DEFAULT_MODEL = ModelSpec(
    name="fusion",
    build=_build_fusion,
    description=f"{_TEXT_BRANCHES}, with similar linear models of the words' character n-grams "
    "and, where the corpus allows, of plain TF-IDF, of nearby word pairs and of linked "
    "addresses{images}",
    image_description=f", and a linear model of {_VISUAL}",
    config_class=StoppingConfig,
    image_input="features",
)
BASELINE_MODEL = ModelSpec(
    name="tfidf_svm", build=_build_tfidf_svm, description=_TFIDF_SVM, requires_tensorflow=False
)
MODELS = [
    DEFAULT_MODEL,
    ModelSpec(
        name="ngram", build=_build_ngram, description=_TEXT_BRANCHES, config_class=StoppingConfig
    ),
    ModelSpec(name="lstm", build=_build_lstm, description=_LSTM, config_class=LstmConfig),
    ModelSpec(
        name="lstm_vgg",
        build=_build_lstm_vgg,
        description=f"{_LSTM}, joined in one softmax with {_VISUAL}",
        config_class=LstmConfig,
        image_input="features",
        requires_images=True,
        text_model="lstm",
    ),
    ModelSpec(
        name="vgg_finetune",
        build=_build_vgg_finetune,
        description="VGG16, pretrained on ImageNet and fine-tuned on single pictures",
        unit="picture",
        config_class=FineTuningConfig,
        image_input="pixels",
    ),
    ModelSpec(
        name="text_svm",
        build=_build_text_svm,
        description=f"an RBF-kernel SVM on the mean word vector of {_TOKENS}",
        config_class=WordVectorConfig,
        requires_tensorflow=False,
    ),
    ModelSpec(
        name="picture_svm",
        build=_build_image_svm,
        description="an RBF-kernel SVM on the VGG16 features of single pictures",
        unit="picture",
        image_input="features",
        requires_tensorflow=False,
    ),
    ModelSpec(
        name="profile_svm",
        build=lambda config: _build_image_svm(config, pools_logits=True),
        description="an SVM on the max-pooled VGG16 outputs for each profile image",
        unit="profile image",
        image_input="features",
        requires_tensorflow=False,
    ),
    BASELINE_MODEL,
]
# Only studies of equal samples offer this one.
LINEAR_MODEL = ModelSpec(
    name="linear",
    build=lambda config: _build_tfidf_svm(config, equalizes_groups=True),
    description=f"{_TFIDF_SVM}, trained on equally many accounts of each group",
    requires_tensorflow=False,
)


def get_model_spec(name: str) -> ModelSpec:
    return {spec.name: spec for spec in (*MODELS, LINEAR_MODEL)}[name]
