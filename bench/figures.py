"""Tables in Markdown and plots in SVG, as the docs show them."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import side_by_side
from side_by_side import Measurement, Results


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in [header, *rows]]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) + "\n"


def with_range(runs: list[Measurement]) -> str:
    times = [run.seconds_a_step for run in runs]
    spread = f" ({min(times):#.3g} to {max(times):#.3g})" if len(times) > 1 else ""
    return f"{side_by_side.mean_seconds(runs):#.3g}{spread}"


def new_figure(rows: int, columns: int, size: tuple[float, float]) -> tuple[Any, Any]:
    import matplotlib  # Late, as it would count into the peak memory of child processes.
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9})
    figure = Figure(figsize=size, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def save(figure: Any, title: str, file: Path) -> None:
    figure.suptitle(title)
    figure.savefig(file, metadata={"Date": None})


def plot_engines(jobs: dict[str, Results], machine: str, file: Path) -> None:
    """For each job, bars of the mean time with its range, and of the peak memory."""
    figure, axes = new_figure(len(jobs), 2, (8, 0.4 + 1.45 * len(jobs)))
    for (job, results), (times, memory) in zip(jobs.items(), axes, strict=True):
        engines = list(results)
        colours = ["#1f77b4" if name.startswith("Lockstep") else "#b0b0b0" for name in engines]
        means = [side_by_side.mean_seconds(runs) for runs in results.values()]
        ranges = [
            [abs(mean - end(run.seconds_a_step for run in runs)) for end in (min, max)]
            for mean, runs in zip(means, results.values(), strict=True)
        ]
        times.barh(engines, means, xerr=list(zip(*ranges, strict=True)), color=colours)
        peaks = [side_by_side.peak_gibibytes(runs) for runs in results.values()]
        memory.barh(engines, peaks, color=colours)
        times.set_title(job, loc="left")
        memory.set_yticks([])
        for axis in (times, memory):
            axis.invert_yaxis()
    for axis, unit in zip(axes[-1], ("seconds a step", "peak resident GiB"), strict=True):
        axis.set_xlabel(unit)
    save(figure, machine, file)
