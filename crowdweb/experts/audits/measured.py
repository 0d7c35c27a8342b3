"""How many of a run's labels are wrong, where an audit has measured it. A method's own guess is often far too low."""

from dataclasses import dataclass

import numpy as np

from aggregation import quality
from aggregation.quality import Estimate
from crowdweb.core.templatetags.pages import counted, percent
from crowdweb.experts.audits import reports
from crowdweb.experts.audits.majority import Row
from crowdweb.experts.audits.models import Audit
from crowdweb.releases.models import Part
from crowdweb.runs.models import Run

#: With fewer of a release's judgements than this in a synset, the whole release's rate says more about it.
_ENOUGH = 30


@dataclass(frozen=True)
class Measured:
    #: Wrong labels before the audit's own corrections, and the 95% interval.
    value: float
    low: float
    high: float
    #: The wrong ones that the judges met, and so corrected.
    found: int
    judged: int
    url: str
    sentence: str
    #: Whether the audit is of this very run, and not of an earlier one of its method.
    own: bool


def wrong_labels(run: Run) -> Measured | None:
    """From the finished audits of the run or of a release that holds it; else from those of an earlier run."""
    found = [measured for measured in (_from_audit(run), _from_release(run)) if measured]
    return max(found, key=lambda measured: (measured.own, measured.judged), default=None)


def _from_audit(run: Run) -> Measured | None:
    audits = Audit.objects.whole().filter(synset=run.synset_id, run__method=run.method, run__lte=run.pk)
    audit = audits.finished().order_by("-run", "-judged", "-pk").first()
    if audit is None:
        return None
    (report,), own = reports.of([audit]), audit.run_id == run.pk
    source = "An audit" if own else "An audit of an earlier run"
    return _measured(audit, report.error_rate, report.labels, report.judged, source, own)


def _from_release(run: Run) -> Measured | None:
    parts = Part.objects.filter(synset=run.synset_id, card__method=run.method)
    audits = Audit.objects.whole().filter(release__in=parts.values("release")).finished()
    audit = audits.filter(release__in=parts.filter(card__run=run.pk).values("release")).first()
    own = audit is not None
    audit = audit or audits.order_by("-release__frozen", "-judged", "-pk").first()
    if audit is None or audit.release is None:
        return None
    (report,), part = reports.of([audit]), parts.get(release=audit.release)
    rate, release = report.error_rate, audit.release
    rows = [row for row in report.judged if row.part == part.pk]
    wrong = np.array([row.wrong for row in rows], dtype=bool)
    source = f"An audit of the release {release}" + ("" if own else ", which holds another run,")
    if release.synset_count == 1:
        return _measured(audit, rate, part.size, rows, source, own)
    if len(rows) >= _ENOUGH and (here := quality.class_share(report.weights(rows), wrong)):
        return _measured(audit, here, part.size, rows, source, own)
    # Share the release's wrong labels out, half by size and half by the runs' own doubt.
    by_doubt = min(run.doubt / audit.doubt, 1) * release.label_count if audit.doubt else part.size
    value, low, high = (
        min(x * (part.size + by_doubt) / 2, part.size) for x in (rate.value or 0, rate.low, rate.high)
    )
    sentence = (
        f"{source} found {percent(rate.value, 1)} of all its labels wrong ({reports.interval(rate)}). "
        f"This synset's part of that is roughly {counted(round(value), 'label')}."
    )
    return Measured(value, low, high, int(wrong.sum()), len(rows), audit.get_absolute_url(), sentence, own)


def _measured(audit: Audit, rate: Estimate, size: int, judged: list[Row], source: str, own: bool) -> Measured:
    value, low, high = (size * share for share in (rate.value or 0, rate.low, rate.high))
    amount = counted(round(value), "wrong label")
    if round(low) < round(high):
        amount = f"about {amount} (95% interval {low:,.0f} to {high:,.0f})"
    sentence = f"{source} measured {amount}, from {counted(len(judged), 'blind judgement')}."
    if found := sum(row.wrong for row in judged):
        sentence += f" The judges corrected the {found:,} that they met."
    return Measured(value, low, high, found, len(judged), audit.get_absolute_url(), sentence, own)
