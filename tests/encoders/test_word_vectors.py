import numpy as np
import pytest

from polar_tf.config.data import DataOptions
from polar_tf.data.prepared import prepare_tables
from polar_tf.encoders import word_vectors
from polar_tf.errors import InputError
from polar_tf.studies.prepare import read_corpus


@pytest.fixture
def prepared(study):
    options = DataOptions(**study(text_signal=0.95, accounts=60))
    return prepare_tables(read_corpus(options), options, lambda _: None)


def get_token_ids(prepared, *words):
    return [prepared.tables.tokens.vocabulary.index_of(word) for word in words]


def test_cooccurring_words_get_similar_vectors(prepared):
    [vectors] = word_vectors.learn_word_vectors(prepared.tables, [np.arange(180)], 2, 0, None)
    tide, gulls, barns = vectors[get_token_ids(prepared, "tide", "gulls", "barns")]
    assert tide @ gulls > 0 > tide @ barns


def test_vectors_depend_only_on_their_own_training_set(prepared, tmp_path):
    training_sets = [np.arange(120), np.arange(60, 180), np.arange(0, 180, 2)]
    word_vectors.learn_word_vectors(prepared.tables, training_sets[1:2], 3, 0, tmp_path)
    partly_cached = word_vectors.learn_word_vectors(prepared.tables, training_sets, 3, 0, tmp_path)
    for actual, rows in zip(partly_cached, training_sets, strict=True):
        view = prepared.tables.select_rows(rows)
        [expected] = word_vectors.learn_word_vectors(view, [np.arange(len(rows))], 3, 0, None)
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_load_word_vectors_aligns_file_with_vocabulary(prepared, tmp_path):
    (path := tmp_path / "glove.txt").write_text("tide 1 2\nelsewhere 3 4\n")
    vectors = word_vectors.load_word_vectors(prepared.tables.tokens.vocabulary, str(path))
    assert vectors[get_token_ids(prepared, "tide", "gulls")].tolist() == [[1, 2], [0, 0]]
    with pytest.raises(InputError, match=r"is 25, but .* have length 2"):
        word_vectors.resolve_embedding_dim(str(path), 25)
    path.write_text("elsewhere 3 4\n")
    with pytest.raises(InputError, match="None of the posts' words"):
        word_vectors.load_word_vectors(prepared.tables.tokens.vocabulary, str(path))
