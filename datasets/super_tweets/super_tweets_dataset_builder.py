"""The builder that `tfds build datasets/super_tweets --manual_dir=DIR` imports."""

from etils import epath

from polar_tf.studies.tfds_build import ManualDirectoryBuilder


class Builder(ManualDirectoryBuilder):
    """Runs of consecutive posts by one account, with their pictures, labelled by group."""

    name = "super_tweets"
    pkg_dir_path = epath.Path(__file__).parent
