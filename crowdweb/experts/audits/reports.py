"""What an audit has found."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from django.utils.text import capfirst

from aggregation import quality
from aggregation.quality import Estimate
from aggregation.votes import Floats
from crowdweb.core.templatetags.pages import counted, percent
from crowdweb.experts.audits import comparing, corrections, judges, questions
from crowdweb.experts.audits.comparing import Row
from crowdweb.experts.audits.models import Audit
from crowdweb.experts.audits.tags import TagQuestion
from crowdweb.experts.models import ExpertLabel, Mark, SampledImage
from crowdweb.releases.models import Release


@dataclass
class Report:
    audit: Audit
    rows: list[Row]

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

    @property
    def labels(self) -> int:
        """How many the sample was drawn from."""
        return sum(stratum["size"] for stratum in self.audit.strata)

    @property
    def disputed(self) -> int:
        return sum(len(judges.opinions(row.answers)) > 1 for row in self.rows)

    @property
    def stale(self) -> bool:
        run, synset = self.audit.run, self.audit.synset
        return bool(run and synset and run.revision != synset.revision)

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
        labels = "labels" if self.audit.release else "the run's labels"
        wrong = f"{percent(rate.value, 1)} of {labels} are wrong"
        if self.audit.synset and self.audit.synset.has_tags:
            wrong = f"{percent(rate.value, 1)} of the images have a wrong or a missing tag"
        if len(self.judged) == self.labels:
            return f"{wrong}, from {judgements}: every label was judged."
        return f"{wrong} ({interval(rate)}), from {judgements}."

    @cached_property
    def comparison(self) -> dict[str, Any] | None:
        """Against majority vote, if the sample was drawn by cell."""
        audit, choice = self.audit, None
        if not audit.cells:
            return None
        if audit.choice is not None:
            choice = list(questions.Question(audit).names.values())[audit.choice] if audit.run else "yes"
        table = comparing.table(audit, str(audit.run or "the release"), self.rows, self.complete)
        return table | {"choice": choice} | ({} if audit.run else {"sentence": capfirst(table["sentence"])})

    def weights(self, rows: Sequence[Row]) -> Floats:
        """How many labels each of these judged ones stands for."""
        sizes, judged = [stratum["size"] for stratum in self.audit.strata], self._judged_by_stratum
        return np.array([sizes[row.stratum] / judged[row.stratum] for row in rows])

    @cached_property
    def asked(self) -> dict[int | None, questions.Question]:
        return questions.of(self.audit)

    @cached_property
    def classes(self) -> list[dict[str, Any]]:
        """Each choice of each sampled synset. Before them come the choices that several share, over them all.

        Empty until the end, as a class's counts would tell a judge how the image just judged is labelled.
        """
        if not self.complete:
            return []
        asked = self.asked
        if isinstance(question := asked.get(None), TagQuestion):
            return [
                {"synset": tag.name, "synset_key": tag.key, "label": tag.name} | self._figures(*rows)
                for tag, *rows in question.by_tag(self.judged)
            ]
        own = [(pk, name) for pk, question in asked.items() for name in question.names.values()]
        shared = [(0, name) for name, synsets in Counter(name for _, name in own).items() if synsets > 1]
        given, true = defaultdict(list), defaultdict(list)
        for row in self.judged:
            for scope in (0, row.part) if row.finding.isdigit() else ():
                given[scope, asked[row.part].name_of(row.label)].append(row)
                true[scope, asked[row.part].name_of(row.finding)].append(row)
        return [
            {
                "synset": asked[pk].title if pk in asked else None,
                "synset_key": getattr(asked[pk].part or self.audit.synset, "key", None)
                if pk in asked
                else None,
                "label": name,
                **self._figures(given[pk, name], true[pk, name]),
            }
            for pk, name in [*shared, *own]
        ]

    def summary(self) -> dict[str, Any]:
        """As the API gives it. A synset's routes lead with the comparison, and a release's with the error rate."""
        audit = self.audit
        common = {
            "id": audit.former_id or audit.pk,
            "sample_size": audit.sample_size,
            "created": audit.created.isoformat(),
            "labels": self.labels,
            "planned": self.planned,
            "judged": len(self.judged),
            "unseen": self.unseen,
            "disputed": self.disputed,
            "complete": self.complete,
            "error_rate": asdict(self.error_rate),
            "ambiguous": asdict(self.ambiguous),
            "classes": self.classes,
            "corrections": corrections.measured(self),
        }
        if audit.release_id:
            comparison = self.comparison if self.complete else None
            return common | {"release": audit.release_id, "sentence": self.sentence, "comparison": comparison}
        own = {"synset": audit.synset_id, "run": audit.run_id, "stale": self.stale}
        return common | own | (self.comparison or {})

    @cached_property
    def _judged_by_stratum(self) -> Counter[int]:
        return Counter(row.stratum for row in self.judged)

    def _share(self, counts: Callable[[Row], bool]) -> Estimate:
        return self.share_of(Counter(row.stratum for row in self.judged if counts(row)))

    def share_of(self, found: Counter[int]) -> Estimate:
        """From a count in each stratum. One of which nothing could be seen is left out, as it can't be checked."""
        present = {row.stratum for row in self.rows if row.finding != Mark.UNSEEN}
        return quality.estimate_share(
            [
                quality.Stratum(self.audit.strata[n]["size"], self._judged_by_stratum[n], found[n])
                for n in sorted(present)
            ]
        )

    def _figures(self, given: Sequence[Row], true: Sequence[Row]) -> dict[str, Any]:
        shares = {"precision": self._right_among(given), "recall": self._right_among(true)}
        return {"labelled": len(given), "judged": len(true), **shares}

    def _right_among(self, rows: Sequence[Row]) -> dict[str, Any] | None:
        found = quality.class_share(self.weights(rows), np.array([not row.wrong for row in rows]))
        return asdict(found) if found else None


def of(audits: Iterable[Audit]) -> list[Report]:
    """Many reports for two queries, if the audits come from `Audit.objects.whole()`."""
    reports = {audit.pk: Report(audit, []) for audit in audits}
    sample, answers = SampledImage.objects.filter(audit__in=list(reports), spare=False), defaultdict(list)
    for pk, answer in ExpertLabel.objects.filter(drawn__audit__in=list(reports)).values_list(
        "drawn", "answer"
    ):
        answers[pk].append(answer)
    for pk, audit, *fields, finding in sample.values_list("pk", "audit", *Row._fields[:-1]):
        # The marks go with an image that is deleted for good, and what they added up to stays.
        reports[audit].rows.append(Row._make([*fields, finding, answers[pk] or [finding]]))
    return list(reports.values())


def interval(share: Estimate) -> str:
    return f"95% interval {100 * share.low:.1f} to {100 * share.high:.1f}"


def quoted(release: Release) -> Report | None:
    """The audit whose error rate stands for the release."""
    return next(iter(of(Audit.objects.whole().filter(release=release).finished()[:1])), None)
