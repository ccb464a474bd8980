"""TensorBoard summaries: curves, HParams, the model graph and embeddings."""

import io
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from polar_tf import files

MAX_EMBEDDING_COUNT = 10_000


@dataclass(frozen=True)
class Summaries:
    """A writer of summaries under `directory`. With None, as on non-chief workers, a no-op."""

    directory: Path | None = None

    def write_curves(
        self, run_name: str, branch: str, tags: Sequence[str], history: np.ndarray
    ) -> None:
        """Replaces a branch's curves in a run with `history`, shape [epochs, tags]."""
        events = []
        for epoch, metrics in enumerate(history, 1):
            values = {f"{branch}/{tag}": value for tag, value in zip(tags, metrics, strict=True)}
            events.append({"step": epoch, "summary": _build_scalar_summary(values)})
        self._write_events(run_name, branch, events)

    def write_hparams(self, options: Mapping[str, Any], metrics: Mapping[str, float]) -> None:
        """Writes the scalar `options` and the `metrics` for the HParams dashboard."""
        from tensorboard.plugins.hparams import summary_v2

        scalars = {
            name: value
            for name, value in options.items()
            if isinstance(value, bool | int | float | str)
        }
        session = summary_v2.hparams_pb(scalars, trial_id=files.compute_fingerprint(scalars))
        summaries = Summary.FromString(session.SerializeToString()), _build_scalar_summary(metrics)
        self._write_events("result", "hparams", [{"summary": summary} for summary in summaries])

    def write_graph(self, graph_def: bytes) -> None:
        self._write_events("result", "graph", [{"graph_def": graph_def}])

    def write_embeddings(self, words: pl.Series, vectors: np.ndarray, title: str) -> None:
        """Writes the first nonzero rows of `vectors`, [words, dimensions], for the projector."""
        if self.directory is None:
            return
        row_indices = np.flatnonzero(vectors.any(axis=1))[:MAX_EMBEDDING_COUNT]
        file_contents = {
            "words.tsv": "".join(f"{words[int(row)]}\n" for row in row_indices),
            "vectors.tsv": "".join(
                "\t".join(map("{:.4g}".format, vector)) + "\n" for vector in vectors[row_indices]
            ),
            "projector_config.pbtxt": f'embeddings {{ tensor_name: "{title}" '
            'tensor_path: "vectors.tsv" metadata_path: "words.tsv" }\n',
        }
        for name, text in file_contents.items():
            files.write_text(self.directory / name, text)

    def _write_events(self, run_name: str, suffix: str, events: Sequence[Mapping]) -> None:
        # Not tf.summary: the SVMs run without TensorFlow, and its writer hides a full disk.
        if self.directory is None:
            return
        buffer = io.BytesIO()
        for fields in [{"file_version": "brain.Event:2"}, *events]:
            RecordWriter(buffer).write(Event(wall_time=time.time(), **fields).SerializeToString())
        # A new name, because a running TensorBoard reads only files that sort after the last.
        run_directory = self.directory / run_name
        for path in run_directory.glob(f"events.out.tfevents.*.{suffix}"):
            path.unlink()
        path = run_directory / f"events.out.tfevents.{time.time_ns()}.{suffix}"
        files.write_bytes(path, buffer.getvalue())


def _build_scalar_summary(values: Mapping[str, float]) -> Summary:
    return Summary(
        value=[
            Summary.Value(tag=tag, simple_value=value)
            for tag, value in values.items()
            if not math.isnan(value)
        ]
    )
