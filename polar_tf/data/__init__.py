"""The TFDS data sets, input pipelines, word vectors and picture features."""
