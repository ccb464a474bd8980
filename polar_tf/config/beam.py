"""Options for writing shards and image features with Apache Beam."""

from dataclasses import dataclass

from polar_tf.config.options import Options, option


@dataclass(frozen=True, kw_only=True)
class BeamOptions(Options):
    beam_pipeline_options: tuple[str, ...] = option(
        (),
        "Writes shards and picture features with Apache Beam, given these NAME=VALUE options.",
        private=True,
    )
