"""Options of the commands that read finished runs."""

from dataclasses import dataclass

from polar_tf.config.appearance import AppearanceOptions
from polar_tf.config.options import Options, option
from polar_tf.errors import InputError


@dataclass(frozen=True, kw_only=True)
class RenderOptions(AppearanceOptions):
    workdir: str | None = option(
        None, "The work directory of a finished run, or a copy of its report directory.", path=True
    )


@dataclass(frozen=True, kw_only=True)
class CompareOptions(Options):
    runs: tuple[str, ...] = option(
        (),
        "The work directories of two runs. They may also be given without the flag.",
        path=True,
        repeat=True,
        positional=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.runs) != 2:
            raise InputError(
                f"Expected the work directories of two runs, but received {len(self.runs)}. Write "
                "python -m polar_tf.compare FIRST_WORKDIR SECOND_WORKDIR."
            )
