"""Reference accounts, such as two candidates. They appear only in the table of post lengths."""

from pathlib import Path

import polars as pl

from polar_tf.config.inputs import InputOptions
from polar_tf.corpus.post_loader import PostLoader
from polar_tf.data.tokens import tokenize
from polar_tf.errors import InputError
from polar_tf.results.measurement import PostLengths
from polar_tf.studies.description import summarize_post_lengths
from polar_tf.study_options.measure import MeasureOptions

# A reference's posts pass the same filters as the groups', so that their lengths compare.
_SHARED_OPTIONS = ("encoding", "date_order", "since", "until", "languages", "reposts", "replies")


def read_references(options: MeasureOptions) -> list[PostLengths]:
    references = []
    for pair in options.reference:
        label, _, file = (part.strip() for part in pair.partition("="))
        if not label or not file:
            raise InputError(f"--reference must have the form LABEL=FILE, but is {pair!r}.")
        filters = {name: getattr(options, name) for name in _SHARED_OPTIONS}
        loader = PostLoader(InputOptions(posts=(Path(file),), **filters))
        posts = pl.concat(loader.read_batches())
        keep_mask, _ = loader.select_rows(posts.lazy(), loader.get_accounts(), ())
        if not keep_mask.any():
            raise InputError(f"--reference: no post of {file} is left after the filters.")
        references.append(
            summarize_post_lengths(label, tokenize(posts["text"].filter(keep_mask)).lengths)
        )
    return references
