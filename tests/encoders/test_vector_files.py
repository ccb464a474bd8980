import gzip

import numpy as np
import pytest

from polar_tf.encoders.vector_files import read_embedding_dim, read_word_vectors
from polar_tf.errors import InputError

TOKENS = ["Cat", "CAT", '"', "\x85", "Dog", "dog", "é"]
VECTORS = np.arange(21, dtype="<f4").reshape(7, 3) / 4 - 1
TEXT = "".join(f"{t} {' '.join(map(str, v))}\n" for t, v in zip(TOKENS, VECTORS, strict=True))
BINARY = b"".join(
    t.encode() + b" " + v.tobytes() + b"\n" for t, v in zip(TOKENS, VECTORS, strict=True)
)


@pytest.mark.parametrize(
    "content",
    [
        (TEXT + "bird . 1 2 3\n").encode(),
        ("7 3\n" + TEXT).replace("\n", " \r\n").encode("utf-8-sig"),
        b"7 3\n" + BINARY,
        gzip.compress(b"7 3\n" + BINARY),
    ],
    ids=["glove", "word2vec", "binary", "gzip"],
)
def test_read_word_vectors_prefers_exact_match_to_case_variant(tmp_path, content):
    (tmp_path / "v").write_bytes(content)
    vectors, mask = read_word_vectors(tmp_path / "v", ["dog", "bird", "cat", "\x85", '"', "é"])
    assert read_embedding_dim(tmp_path / "v") == 3
    assert mask.tolist() == [True, False, True, True, True, True]
    assert vectors.dtype == np.float32
    np.testing.assert_array_equal(vectors[mask], VECTORS[[5, 0, 3, 2, 6]])
    assert not vectors[1].any()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "does not begin with a word"),
        (b"<html>Not found</html>", "does not begin with a word"),
        (b"a 1 2 3\ndog 1 2\n", "entry 2 .dog.: 2 numbers"),
        (b"a 1 2 3\ndog 1 2 nan\n", "not a finite number"),
        (("9 3\n" + TEXT).encode(), "truncated after 7"),
        (b"7 3\n" + BINARY[:-5], "truncated"),
    ],
)
def test_read_word_vectors_rejects_corrupt_file(tmp_path, content, message):
    (tmp_path / "v").write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_word_vectors(tmp_path / "v", ["dog"])
