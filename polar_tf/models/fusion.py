"""The default model: the linear branches, fused in one softmax."""

from collections.abc import Iterator

from polar_tf.config.models import StoppingConfig
from polar_tf.models.images import ImageBranch
from polar_tf.models.naive_bayes import NaiveBayesBranch
from polar_tf.models.stacking import StackedClassifier
from polar_tf.models.term_branch import TermBranch
from polar_tf.models.term_sources import NgramSource
from polar_tf.models.term_statistics import TermStatistics
from polar_tf.models.token_sources import SubwordSource, TokenColumn, WordPairSource
from polar_tf.training.classifier import Classifier, Task
from polar_tf.training.features import Features
from polar_tf.training.members import assign_members

# In a larger corpus, the TF-IDF and word-pair branches would triple the time for almost no gain.
# Views share the corpus's tokens, so all fits of a study have the same branches.
MAX_SMALL_CORPUS_TOKENS = 6_000_000


def build_fusion(config: StoppingConfig, has_only_ngrams: bool = False) -> Classifier:
    """Returns the model. It has the branches for which a task has features."""

    def build_branches(task: Task) -> list[Classifier]:
        features, members = task.features, assign_members(task.examples, task.splits, task.seed)
        branches: list[Classifier] = []
        ngrams = TermStatistics(NgramSource(features), members)
        if ngrams.source.lengths.any():
            branches += [TermBranch("ngrams", ngrams, config), NaiveBayesBranch(ngrams)]
            if _is_small(features) and not has_only_ngrams:
                branches.append(TermBranch("tfidf", ngrams, config, is_plain_tfidf=True))
        if not has_only_ngrams:
            branches += [
                TermBranch(name, TermStatistics(source, members), config)
                for name, source in _list_token_sources(features)
                if source.id_count
            ]
        if features.image_features is not None:
            branches.append(ImageBranch(members, config))
        return branches

    return StackedClassifier("fusion", build_branches)


def _is_small(features: Features) -> bool:
    return len(features.tables.tokens.ids) <= MAX_SMALL_CORPUS_TOKENS


def _list_token_sources(features: Features) -> Iterator[tuple[str, SubwordSource | WordPairSource]]:
    tables = features.tables
    words = TokenColumn(features, "token_ids", tables.tokens, features.part_count)
    yield "subwords", SubwordSource(words)
    if _is_small(features):
        yield "word_pairs", WordPairSource(words)
    if tables.links:  # in one part, since most posts have no link
        yield "links", SubwordSource(TokenColumn(features, "link_ids", tables.links, 1))
