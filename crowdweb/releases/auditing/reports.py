"""What an audit of a release has found, as plain data."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Count, Exists, OuterRef, QuerySet

from aggregation import error_rate
from aggregation.audit import Estimate
from crowdweb.core.templatetags.pages import counted, percent
from crowdweb.experts.models import Mark
from crowdweb.releases.auditing.judging import parts_of
from crowdweb.releases.models import Drawn, Release, ReleaseAudit, ReleaseJudgement


class Row(NamedTuple):
    """A label of the sample."""

    stratum: int
    part: int
    label: int
    finding: str

    @property
    def wrong(self) -> bool:
        return self.finding.isdigit() and int(self.finding) != self.label


@dataclass
class Report:
    audit: ReleaseAudit

    @cached_property
    def rows(self) -> list[Row]:
        return [Row(*row) for row in self.audit.sample.filter(spare=False).values_list(*Row._fields)]

    @cached_property
    def judged(self) -> list[Row]:
        return [row for row in self.rows if row.finding not in ("", Mark.UNSEEN)]

    @cached_property
    def unseen(self) -> int:
        return sum(row.finding == Mark.UNSEEN for row in self.rows)

    @property
    def planned(self) -> int:
        return len(self.rows) - self.unseen

    @property
    def complete(self) -> bool:
        return len(self.judged) == self.planned

    @cached_property
    def error_rate(self) -> Estimate:
        return self._share(lambda row: row.wrong)

    @cached_property
    def ambiguous(self) -> Estimate:
        return self._share(lambda row: row.finding == Mark.AMBIGUOUS)

    @property
    def sentence(self) -> str:
        rate, judgements = self.error_rate, counted(len(self.judged), "blind judgement")
        if not self.complete:
            return "There is no error rate to quote until the whole sample is judged."
        if rate.value is None:
            return "The error rate is not known: none of the sampled images could be seen."
        if len(self.judged) == self.audit.release.label_count:
            return f"{percent(rate.value, 1)} of labels are wrong, from {judgements}: every label was judged."
        return f"{percent(rate.value, 1)} of labels are wrong ({interval(rate)}), from {judgements}."

    def weights(self, rows: Sequence[Row]) -> Any:
        """How many of the release's labels each of these judged ones stands for."""
        sizes, judged = [stratum["size"] for stratum in self.audit.strata], self._judged_by_stratum
        return np.array([sizes[row.stratum] / judged[row.stratum] for row in rows])

    @cached_property
    def classes(self) -> list[dict[str, Any]]:
        """Each choice of each sampled synset. Before them come the choices that several share, over them all.

        Empty until the end, as a class's counts would tell a judge how the image just judged is labelled.
        """
        if not self.complete:
            return []
        parts = parts_of(self.audit)
        names = Counter(name for part in parts.values() for name in part.choices)
        classes = [(None, name) for name, synsets in names.items() if synsets > 1]
        given, true = defaultdict(list), defaultdict(list)
        for row in self.judged:
            if row.finding.isdigit():
                choices = parts[row.part].choices
                for scope in (None, row.part):
                    given[scope, choices[row.label]].append(row)
                    true[scope, choices[int(row.finding)]].append(row)
        return [
            {
                "synset": parts[pk].name if pk else None,
                "synset_key": parts[pk].key if pk else None,
                "label": name,
                "labelled": len(given[pk, name]),
                "judged": len(true[pk, name]),
                "precision": self._right_among(given[pk, name]),
                "recall": self._right_among(true[pk, name]),
            }
            for pk, name in [*classes, *((pk, name) for pk, part in parts.items() for name in part.choices)]
        ]

    def summary(self) -> dict[str, Any]:
        """As the API gives it."""
        audit = self.audit
        differing = (
            ReleaseJudgement.objects.filter(drawn__audit=audit, drawn__spare=False)
            .exclude(answer=Mark.UNSEEN)
            .values("drawn")
            .annotate(answers=Count("answer", distinct=True))
            .filter(answers__gt=1)
        )
        return {
            "id": audit.pk,
            "release": audit.release_id,
            "sample_size": audit.sample_size,
            "created": audit.created.isoformat(),
            "labels": audit.release.label_count,
            "planned": self.planned,
            "judged": len(self.judged),
            "unseen": self.unseen,
            "disputed": differing.count(),
            "complete": self.complete,
            "error_rate": asdict(self.error_rate),
            "ambiguous": asdict(self.ambiguous),
            "classes": self.classes,
            "sentence": self.sentence,
        }

    @cached_property
    def _judged_by_stratum(self) -> Counter[int]:
        return Counter(row.stratum for row in self.judged)

    def _share(self, counts: Callable[[Row], bool]) -> Estimate:
        """A stratum of which nothing could be seen is left out: the figure is of the labels that can be checked."""
        found = Counter(row.stratum for row in self.judged if counts(row))
        present = {row.stratum for row in self.rows if row.finding != Mark.UNSEEN}
        return error_rate.share(
            [
                error_rate.Stratum(self.audit.strata[n]["size"], self._judged_by_stratum[n], found[n])
                for n in sorted(present)
            ]
        )

    def _right_among(self, rows: Sequence[Row]) -> dict[str, Any] | None:
        found = error_rate.class_share(self.weights(rows), np.array([not row.wrong for row in rows]))
        return asdict(found) if found else None


def interval(share: Estimate) -> str:
    return f"95% interval {100 * share.low:.1f} to {100 * share.high:.1f}"


def finished(audits: QuerySet[ReleaseAudit]) -> QuerySet[ReleaseAudit]:
    """Those with a rate to quote, the most telling first: the largest, then the latest. Never the most flattering."""
    sample = Drawn.objects.filter(audit=OuterRef("pk"))
    done = audits.filter(~Exists(sample.filter(finding="")), Exists(sample.exclude(finding=Mark.UNSEEN)))
    return done.select_related("release").order_by("-sample_size", "-pk")


def quoted(release: Release) -> Report | None:
    """The audit whose error rate stands for the release."""
    audit = finished(release.audits.all()).first()
    return Report(audit) if audit else None
