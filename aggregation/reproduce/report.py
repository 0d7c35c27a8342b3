"""The report, in Markdown. Every "agrees" and "differs" in it is worked out from the figures beside it."""

from collections.abc import Iterable, Sequence

import numpy as np

from aggregation import quality, theory
from aggregation._version import __version__
from aggregation.reproduce import imagenet
from aggregation.reproduce.imagenet import Study
from aggregation.reproduce.label_tag import CURVE, PRINTED_BOUND, PRINTED_ERRORS, Sweep, interval

#: How far a count (as a share of it) and a rate (in points) may be from the printed one and still agree.
COUNT_SLACK, RATE_SLACK = 0.1, 5


def write(seeds: range, format: str, sweeps: list[Sweep], studies: list[Study]) -> str:
    blocks = [
        "# Both papers, reproduced",
        f"**Every vote behind this report is simulated.** Crowdweb {__version__} made it from {len(seeds)} "
        f"crowds per setting, with the seeds {seeds[0]} to {seeds[-1]}.",
        "## Label TAG (Douglas, Isley and Krishnamachar)",
        "The paper's votes were simulated too. It gives neither its seeds nor how many votes its workers "
        "cast, so our crowds are like its own, not the same.",
        *_expected_errors(),
        *_experiments(sweeps, format),
        "## Chen, Hsu and Wager (2010)",
        *_synsets(studies, format),
        *_results(studies),
        *_audits(studies[0]),
        *_zero_weights(studies),
    ]
    return "\n\n".join(blocks) + "\n"


def _expected_errors() -> list[str]:
    rows = []
    for k, printed in PRINTED_ERRORS.items():
        ours = theory.expected_error(CURVE, k), theory.expected_error(CURVE, k, truncated=False)
        beside = ("", "") if printed is None else (f"{printed:.2f}", _word(abs(printed - ours[1]) <= 0.005))
        rows.append((k, beside[0], f"{ours[1]:.4f}", f"{ours[0]:.4f}", beside[1]))
    bound = theory.static_bound(CURVE)
    first = next(k for k in range(1, len(CURVE)) if theory.expected_error(CURVE, k) < bound)
    return [
        "### Expected error",
        "MAE_k for a worker with accuracy 0.5 + 0.5·t/100 over 100 votes. These are exact, not simulated. "
        "The paper's formula divides by k; its algorithm divides by the window's real size.",
        _table(("k", "Printed", "Ours, by k", "Ours, by real size", "Printed and by k"), rows),
        f"The paper's lower bound for static EM is {PRINTED_BOUND}, and ours is {bound:.3f}. So TAG beats it "
        f"from k = {first}, where the paper says 3. The best window is {theory.best_window(CURVE)}.",
    ]


def _experiments(sweeps: list[Sweep], format: str) -> list[str]:
    rows = []
    for sweep in sweeps:
        experiment = sweep.experiment
        tag = sweep.tag[:, experiment.windows.index(experiment.shown)]
        lead, margin = interval(100 * (tag - sweep.static))
        low, high = experiment.claimed_lead
        meaning = f"{low:g} or more" if high == 100 else f"{low:g} to {high:g}"
        accuracies = (f"{part.mean():.3f}" for part in (sweep.static, tag, sweep.auto))
        ours = experiment.shown, *accuracies, f"{lead:+.1f} ± {margin:.1f}"
        rows.append((experiment.figure, f"{experiment.claim} ({meaning})", *ours, _word(low <= lead <= high)))
    titles = {1: "A learning worker's weights", 2: "A learning curve"}
    titles |= {sweep.experiment.figure: sweep.experiment.title for sweep in sweeps}
    return [
        "### Figures 1 to 6",
        "Figures 1 and 2 are illustrations. For the others the paper gives its results in words; in brackets "
        "is the lead over static EM, in points, that we take the words to mean. Leads have 90% intervals. "
        "Each of our workers meets the images in an order of their own. The paper does not say so, but with "
        "one shared order all would be novices on the same images, and there would be little to weigh.",
        _table(("Figure", "The paper", "k", "Static EM", "TAG", "TAG, auto", "TAG's lead", "Verdict"), rows),
        *(f"![Figure {number}. {title}](tag-{number}.{format})" for number, title in titles.items()),
    ]


def _synsets(studies: list[Study], format: str) -> list[str]:
    settings = list(studies[0].synset.crowd)
    rows = [
        (study.synset.name, *(_amount(study.synset.crowd[name]) for name in settings)) for study in studies
    ]
    return [
        "The paper's ImageNet votes are not public. Each synset here is a stand-in from the `confusing` "
        "generator. The numbers of workers, and of Caterpillar's images, are the paper's; we chose the rest "
        "to resemble its account. So agreement below shows that the methods can behave as the paper says, "
        "and is no check of its measurements. The simulated expert makes no mistakes, and finds every limit "
        "case ambiguous, so ours never count as false positives.",
        _table(("Synset", *(name.replace("_", " ").capitalize() for name in settings)), rows),
        f"![Figure 1. Workers' sensitivity and specificity](imagenet-1.{format})",
        "These are the rates that `sens-spec` believes. Where it takes the look-alikes for true images, the "
        "confused workers seem the sensitive ones.",
    ]


def _results(studies: list[Study]) -> list[str]:
    columns = "recognised", "typical", "false positives"
    rows = []
    for study in studies:
        for method, printed, ours in zip(imagenet.METHODS, study.synset.printed, study.results, strict=True):
            slack = COUNT_SLACK * printed[0], RATE_SLACK, RATE_SLACK
            apart = [columns[index] for index in np.flatnonzero(np.abs(ours - printed) > slack)]
            pairs = (f"{p:,}{u} / {o:,.0f}{u}" for p, o, u in zip(printed, ours, ("", "%", "%"), strict=True))
            verdict = f"{_word(False)}: {', '.join(apart)}" if apart else _word(True)
            rows.append((study.synset.name, method, *pairs, verdict))
    return [
        "### Results",
        "Each cell is printed / ours. Ours are means over the crowds, counted on all images and not on a "
        "sample. `sens-spec` is the paper's unsupervised method, and sees no expert labels. A count differs "
        f"when it is more than {COUNT_SLACK:.0%} off, and a rate when more than {RATE_SLACK} points.",
        _table(
            ("Synset", "Method", "Images recognised", "Definitely typical", "False positives", "Verdict"),
            rows,
        ),
    ]


def _audits(study: Study) -> list[str]:
    cells = [
        (
            ", ".join("yes" if name in printed.positive_for else "no" for name in ("majority", "supervised")),
            *(
                f"{p:,} / {o:,}"
                for p, o in zip((printed.size, *printed.marks), (ours.size, *ours.marks), strict=True)
            ),
        )
        for printed, ours in zip(imagenet.PRINTED_CELLS, study.cells, strict=True)
    ]
    rates = []
    for method in ("majority", "supervised"):
        count, typical, false = study.synset.printed[imagenet.METHODS.index(method)]
        rates.append((method, "printed", str(count), f"{typical}%", f"{false}%"))
        for source, audited in (("from the printed cells", imagenet.PRINTED_CELLS), ("ours", study.cells)):
            line = quality.rates(audited, method)
            shares = _share(line.typical), _share(line.false_positives)
            rates.append((method, source, f"{line.recognised.value:,.0f}", *shares))
    return [
        f"### The audit of {study.synset.name}",
        f"Printed / ours, from the first crowd, with up to {imagenet.SAMPLE} images sampled in each cell.",
        _table(("Majority, supervised", "Images", "Positive", "Ambiguous", "Negative"), cells),
        "The paper's results do not quite follow from its own cells. In brackets are 95% intervals.",
        _table(("Method", "Source", "Images recognised", "Definitely typical", "False positives"), rates),
    ]


def _zero_weights(studies: list[Study]) -> list[str]:
    rows = []
    for study in studies:
        printed, workers = study.synset.printed_zero_weights, study.synset.crowd["workers"]
        (ours, confused), counts = study.zero_weights.mean(axis=0), study.zero_weights[:, 0]
        low, high = np.quantile(counts, (0.05, 0.95), method="nearest")
        of_all = f"{confused:.1f} of {np.count_nonzero(study.crowd.role == 'confused')}"
        cells = workers, printed, f"{ours:.1f} ({low} to {high})", of_all, _word(low <= printed <= high)
        rows.append((study.synset.name, *cells))
    return [
        "### Workers with no weight",
        "Those whom `supervised` ignores. Ours is the mean, with the range of 90% of the crowds; the printed "
        "count agrees when it is inside.",
        _table(("Synset", "Workers", "Printed", "Ours", "Confused workers ignored", "Verdict"), rows),
    ]


def _word(agrees: object) -> str:
    return "agrees" if agrees else "**differs**"


def _amount(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{100 * value:g}%"


def _share(estimate: quality.Estimate | None) -> str:
    if estimate is None or estimate.value is None:
        return "none"
    return f"{estimate.value:.1%} ({estimate.low:.1%} to {estimate.high:.1%})"


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
