"""The main job's measurement for every combination of some flags, such as the paper's Table 4."""

import dataclasses
import re
from typing import Any

from msgspec import structs

from polar_tf.progress import logger
from polar_tf.report.publishing import SweepResult
from polar_tf.report.sweep import describe_skipped_cells
from polar_tf.results.base import Provenance
from polar_tf.results.sweep import Sweep, SweepCell, format_cell_name
from polar_tf.statistics.comparison import compute_paired_difference
from polar_tf.studies.measure import run_measurement
from polar_tf.studies.provenance import build_provenance
from polar_tf.studies.runner import RunOutputs, Study, run_study
from polar_tf.studies.signatures import expose_options
from polar_tf.studies.sweep_plan import SweepPlan, build_sweep_plan
from polar_tf.study_options.sweep import SweepOptions


@expose_options(SweepOptions)
def sweep(posts: Any = (), accounts: Any = None, **options: Any) -> SweepResult | None:
    """Measures every cell of a grid. Like `polar_tf.measure`, with the flags of `sweep`."""
    return run_study(
        plan_sweep, SweepOptions.from_keywords(posts=posts, accounts=accounts, **options)
    )


def plan_sweep(options: SweepOptions) -> Study:
    plan = build_sweep_plan(options)
    for line in describe_skipped_cells(plan.skipped):
        logger.info(line)
    return Study(
        name="sweep",
        key=[[cell.experiment.key for cell in plan.cells], options.axes, options.split],
        # Cells with different repairs state their own.
        summary=max(
            (cell.summary for cell in plan.cells), key=lambda summary: len(summary.repairs)
        ),
        report_key=[cell.summary.fingerprint for cell in plan.cells],
        analyze=lambda outputs: _measure_cells(plan, options, outputs),
    )


def _measure_cells(plan: SweepPlan, options: SweepOptions, outputs: RunOutputs) -> Sweep:
    results, predictions = {}, {}
    for number, cell in enumerate(plan.cells, 1):
        name = format_cell_name(cell.settings)
        logger.info(f"Cell {number} of {len(plan.cells)}: {name}.")
        cell_outputs = dataclasses.replace(outputs, subdirectory=re.sub(r"[^\w=.]+", "-", name))
        results[name], predictions[name] = run_measurement(
            cell.experiment, cell.options, cell_outputs, cell.summary
        )
    best_accuracy = max(result.accuracy for result in results.values())
    is_selection = len(results) > 1 and options.varies_only_models
    cells = []
    for cell, (name, result) in zip(plan.cells, results.items(), strict=True):
        text_only = predictions.get(
            format_cell_name({**cell.settings, "model": cell.options.model_spec.text_model})
        )
        cells.append(
            SweepCell(
                **structs.asdict(structs.replace(result, repairs=cell.summary.repairs)),
                settings=cell.settings,
                optimistic=is_selection and result.accuracy == best_accuracy,
                above_lstm=compute_paired_difference(predictions[name], text_only)
                if text_only
                else None,
            )
        )
    return Sweep(
        groups=cells[0].groups,
        grid=options.axes,
        cells=tuple(cells),
        skipped=tuple(plan.skipped),
        pretrained_vectors=any(cell.options.word_vectors for cell in plan.cells),
        provenance=_build_grid_provenance(plan, options),
    )


def _build_grid_provenance(plan: SweepPlan, options: SweepOptions) -> Provenance:
    """Returns the provenance of the whole grid. Each cell also has its own."""
    provenance = build_provenance(options, plan.cells[0].experiment.dataset.input_fingerprints)
    values = {**provenance.options, "checks": False, "by": ()}
    for flag in ("posts_per_example", "min_tokens"):
        used = dict.fromkeys(getattr(cell.experiment.dataset.tables, flag) for cell in plan.cells)
        values[flag] = next(iter(used)) if len(used) == 1 else " or ".join(map(str, used))
    values |= {
        flag: " or ".join(map(str, axis))
        for flag, axis in options.axes.items()
        if any(flag in cell.settings for cell in plan.cells)
    }
    return structs.replace(provenance, options=values)
