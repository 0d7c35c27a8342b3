"""Both papers' figures and tables, made again from simulated votes and set beside what they print."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from aggregation.errors import InputError
from aggregation.reproduce import imagenet, label_tag, report

TRIALS = 200


@dataclass(frozen=True)
class Settings:
    folder: Path
    #: Of the figures: "png" or "svg".
    format: str = "png"
    #: How many simulated crowds stand behind each figure and table.
    trials: int = TRIALS
    seed: int = 0

    @property
    def crowds(self) -> int:
        """How many crowds are simulated in all."""
        return self.trials * (1 + len(label_tag.EXPERIMENTS) + len(imagenet.SYNSETS))

    def prepare(self) -> None:
        """Make the folder, or say what is wrong before any work is done."""
        if find_spec("matplotlib") is None:
            raise InputError(
                "The figures need Matplotlib, which comes with the plot extra. Or run: pip install matplotlib"
            )
        if self.trials < 2:
            raise InputError(f"An interval needs 2 trials or more, not {self.trials}.")
        if self.seed < 0:
            raise InputError(f"seed must be 0 or more, not {self.seed}.")
        self.folder.mkdir(parents=True, exist_ok=True)


def reproduce(settings: Settings, advance: Callable[[], object]) -> Path:
    """Write the figures and the report, whose path is returned. `advance` is called once per crowd."""
    from aggregation.reproduce import figures

    seeds = range(settings.seed, settings.seed + settings.trials)
    trace = label_tag.trace(seeds, advance)
    sweeps = [label_tag.sweep(experiment, seeds, advance) for experiment in label_tag.EXPERIMENTS]
    studies = [imagenet.study(synset, seeds, advance) for synset in imagenet.SYNSETS]
    figures.draw_all(settings.folder, settings.format, trace, sweeps, studies[0])
    path = settings.folder / "report.md"
    path.write_text(report.write(seeds, settings.format, sweeps, studies), encoding="utf-8")
    return path
