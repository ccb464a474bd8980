import polars as pl
import pytest

from polar_tf.config.inputs import POSTS_TABLE, InputOptions
from polar_tf.corpus.post_loader import PostLoader


class ReadResult:
    """The output of the readers and filters for some files."""

    def __init__(self, posts, **options):
        loader = PostLoader(InputOptions(posts=posts, **options))
        rows = pl.concat(loader.read_batches())
        keep_mask, ledger = loader.select_rows(rows.lazy(), loader.get_accounts(), ())
        self.posts = rows.filter(keep_mask).select(*POSTS_TABLE, *loader.post_columns)
        loader.unpack_images(self.posts["images"])
        self.ledger = ledger.as_dict()
        self.dropped = ledger.dropped
        self.errors = loader.error_log.broken_records

    def __getitem__(self, column):
        return self.posts[column].to_list()


@pytest.fixture(scope="session")
def read_path():
    return ReadResult


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    def read(content, name="posts.csv", **options):
        path = tmp_path_factory.mktemp("posts") / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return ReadResult(path, **options)

    return read
