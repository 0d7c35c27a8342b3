"""Draw the figures. This is the one module that needs Matplotlib."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aggregation.reproduce.imagenet import Study
from aggregation.reproduce.label_tag import TRACE_WINDOW, Sweep, Trace, interval
from aggregation.simulation import learning_curve
from aggregation.simulation.learners import DISCOUNTS

# Okabe and Ito's colours, which stay apart for colour-blind readers. Dashes and markers differ too.
BLUE, ORANGE, GREEN, INK, GREY = "#0072b2", "#d55e00", "#009e73", "#22262b", "#667079"
STYLE: dict[Any, Any] = {
    "font.size": 10,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#b8bfc6",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e8ebee",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.8,
    "savefig.dpi": 150,
    # With a fixed salt and no date, the same figure is the same file.
    "svg.hashsalt": "crowdweb",
}


def draw_all(folder: Path, format: str, trace: Trace, sweeps: list[Sweep], study: Study) -> None:
    with rc_context(STYLE):
        figures = {
            "imagenet-1": _workers(study),
            "tag-1": _weights(trace),
            "tag-2": _learning(),
            **{f"tag-{sweep.experiment.figure}": _accuracy(sweep) for sweep in sweeps},
        }
        for name, figure in figures.items():
            figure.savefig(folder / f"{name}.{format}", metadata={"Date": None})


def _page(title: str, subtitle: str, panels: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(6.8, 4.2), layout="constrained")
    figure.set_layout_engine("constrained", rect=(0.005, 0.005, 0.98, 0.85))
    figure.text(0.015, 0.94, title, size=12, weight="bold")
    figure.text(0.015, 0.89, subtitle, size=9, color=GREY)
    return figure, list(figure.subplots(1, panels, squeeze=False)[0])


def _legend(figure: Figure, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(handles), columnspacing=1.5)


def _percent(share: float, _: object) -> str:
    return f"{100 * share:.4g}%"


def _weights(trace: Trace) -> Figure:
    figure, (axes,) = _page(
        "TAG's weight follows a learning worker",
        f"Label TAG, Figure 1. Simulated: one worker, and the middle 90% of {len(trace.tag)} like them.",
    )
    steps = np.arange(len(trace.true))
    axes.plot(steps, trace.tag[0], color=BLUE, marker="o", markersize=3, label=f"TAG, k = {TRACE_WINDOW}")
    low, high = np.quantile(trace.tag, (0.05, 0.95), axis=0)
    axes.fill_between(steps, low, high, color=BLUE, alpha=0.12, linewidth=0, label="90% of workers")
    axes.plot(steps, np.full(len(steps), trace.static[0]), color=ORANGE, linestyle="--", label="Static EM")
    axes.plot(steps, trace.true, color=INK, linestyle=":", label="True weight")
    axes.set(xlabel="Votes cast so far", ylabel="Weight (2 × accuracy − 1)", ylim=(-1.05, 1.05))
    axes.set(yticks=(-1, -0.5, 0, 0.5, 1), xlim=(-0.5, steps[-1] + 1))
    _legend(figure, axes)
    return figure


def _learning() -> Figure:
    mastery, steps = 25, np.arange(48)
    figure, (axes,) = _page(
        "A worker learns, then stays at their best",
        f"Label TAG, Figure 2. The simulated workers' linear learning curve, with mastery at vote {mastery}.",
    )
    low, middle, high = (
        learning_curve("linear", steps, mastery, discount)
        for discount in np.quantile(DISCOUNTS, (0.05, 0.5, 0.95))
    )
    axes.plot(steps, middle, color=BLUE, label="The average worker")
    axes.fill_between(steps, low, high, color=BLUE, alpha=0.12, linewidth=0, label="90% of workers")
    axes.axvline(mastery, color=GREY, linestyle=":", linewidth=1)
    axes.text(mastery + 0.6, 0.52, "Mastery", color=GREY, size=9)
    axes.set(xlabel="Votes cast so far", ylabel="True accuracy", xlim=(0, steps[-1]), ylim=(0.5, 1))
    axes.yaxis.set_major_formatter(_percent)
    _legend(figure, axes)
    return figure


def _accuracy(sweep: Sweep) -> Figure:
    experiment, windows = sweep.experiment, sweep.experiment.windows
    figure, (axes,) = _page(
        experiment.title,
        f"Label TAG, Figure {experiment.figure}. Means of {len(sweep.tag)} simulated crowds, with 90% "
        "confidence intervals.",
    )
    lines: list[tuple[Any, str, dict[str, Any]]] = [
        (sweep.tag, BLUE, {"label": "TAG, fixed window", "marker": "o", "markersize": 4, "zorder": 3}),
        (sweep.static, ORANGE, {"label": "Static EM", "linestyle": "--"}),
        (sweep.auto, GREEN, {"label": 'TAG, window="auto"', "linestyle": ":"}),
    ]
    for samples, colour, style in lines:
        mean, margin = (np.broadcast_to(part, len(windows)) for part in interval(samples))
        axes.plot(windows, mean, color=colour, **style)
        axes.fill_between(windows, mean - margin, mean + margin, color=colour, alpha=0.15, linewidth=0)
    axes.set(xscale="log", xlabel="Window k, in votes (log scale)", ylabel="Labels that are right")
    axes.set_xticks(windows, [f"{window:,}" for window in windows])
    axes.minorticks_off()
    # Zooming in further would make a level result look like a difference.
    low, high = axes.get_ylim()
    spare = max(0, 0.01 - (high - low)) / 2
    axes.set_ylim(low - spare, high + spare)
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=(1, 2, 5, 10)))
    axes.yaxis.set_major_formatter(_percent)
    _legend(figure, axes)
    return figure


def _workers(study: Study) -> Figure:
    role = study.crowd.role
    figure, panels = _page(
        "Workers differ in sensitivity, and hardly in specificity",
        f"Chen, Hsu and Wager, Figure 1. What sens-spec learns of {len(role)} simulated workers on "
        f"{study.synset.name}.",
        panels=2,
    )
    roles = {"careful": (BLUE, ""), "confused": (ORANGE, "////"), "lazy": (GREY, "....")}
    workers = study.sens_spec.workers
    scales = {
        "sensitivity": ("Sensitivity", 0),
        "specificity": (
            "Specificity (note the scale)",
            min(0.95, np.floor(20 * workers["specificity"].min()) / 20),
        ),
    }
    for axes, (name, (label, least)) in zip(panels, scales.items(), strict=True):
        axes.hist(
            [workers[name][role == which] for which in roles],
            bins=np.linspace(least, 1, 21).tolist(),
            stacked=True,
            color=[colour for colour, _ in roles.values()],
            hatch=[hatch for _, hatch in roles.values()],
            edgecolor="white",
            linewidth=0.5,
            label=[f"{which.capitalize()} workers" for which in roles],
        )
        axes.set(xlabel=label, ylabel="Workers", xlim=(least, 1))
        axes.yaxis.set_major_locator(MaxNLocator(6, integer=True, steps=(1, 2, 5, 10)))
        axes.xaxis.set_major_formatter(_percent)
    _legend(figure, panels[0])
    return figure
