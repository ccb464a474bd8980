"""The options that every study with a report has."""

from dataclasses import dataclass

from polar_tf.config.appearance import AppearanceOptions
from polar_tf.config.data import DataOptions


@dataclass(frozen=True, kw_only=True)
class StudyOptions(AppearanceOptions, DataOptions):
    pass
