"""What an audit has found."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
from django.utils.text import capfirst

from aggregation import quality
from aggregation.quality import Estimate, Stratum
from aggregation.votes import Floats
from crowdweb.core.templatetags.pages import counted, percent
from crowdweb.experts.audits import corrections, judges, majority, questions
from crowdweb.experts.audits.corrections import interval
from crowdweb.experts.audits.majority import Row
from crowdweb.experts.audits.models import Audit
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
        table = majority.table(audit, str(audit.run or "the release"), self.rows, self.complete)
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
        if isinstance(question := self.asked.get(None), questions.TagQuestion):
            return self._of_tags(question)
        given, true = defaultdict(list), defaultdict(list)
        for row in self._definite:
            for scope in (0, row.part):
                given[scope, self.asked[row.part].name_of(row.label)].append(row)
                true[scope, self.asked[row.part].name_of(row.finding)].append(row)
        own = [(pk, q.title, q.key, name) for pk, q in self.asked.items() for name in q.names.values()]
        shared = [(0, None, None, name) for name, n in Counter(name for *_, name in own).items() if n > 1]
        return [
            self._class(title, key, name, given[pk, name], true[pk, name])
            for pk, title, key, name in (*shared, *own)
        ]

    def _of_tags(self, question: questions.TagQuestion) -> list[dict[str, Any]]:
        """Each tag is a yes/no label of the images that the run or the judges gave it."""
        given: dict[int, list[Row]] = defaultdict(list)
        true: dict[int, list[Row]] = defaultdict(list)
        for row in self._definite:
            label, finding = question.ticked(row.label), question.ticked(row.finding)
            for place in label | finding:
                own = row._replace(label=str(int(place in label)), finding=str(int(place in finding)))
                given[place] += [own] * (place in label)
                true[place] += [own] * (place in finding)
        tags = enumerate(question.tags.synsets)
        return [self._class(tag.name, tag.key, tag.name, given[place], true[place]) for place, tag in tags]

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

    @property
    def _definite(self) -> list[Row]:
        return [row for row in self.rows if row.finding.isdigit()]

    @cached_property
    def _judged_by_stratum(self) -> Counter[int]:
        return Counter(row.stratum for row in self.judged)

    def _share(self, counts: Callable[[Row], bool]) -> Estimate:
        return self.share_of(Counter(row.stratum for row in self.judged if counts(row)))

    def share_of(self, found: Counter[int]) -> Estimate:
        """From a count in each stratum. One of which nothing could be seen is left out, as it can't be checked."""
        present = sorted({row.stratum for row in self.rows if row.finding != Mark.UNSEEN})
        strata, judged = self.audit.strata, self._judged_by_stratum
        return quality.estimate_share([Stratum(strata[n]["size"], judged[n], found[n]) for n in present])

    def _class(
        self, synset: str | None, key: str | None, label: str, given: list[Row], true: list[Row]
    ) -> dict[str, Any]:
        counts = {"labelled": len(given), "judged": len(true)}
        shares = {"precision": self._right_among(given), "recall": self._right_among(true)}
        return {"synset": synset, "synset_key": key, "label": label, **counts, **shares}

    def _right_among(self, rows: Sequence[Row]) -> dict[str, Any] | None:
        found = quality.class_share(self.weights(rows), np.array([not row.wrong for row in rows]))
        return asdict(found) if found else None


def of(audits: Iterable[Audit]) -> list[Report]:
    """Many reports for two queries, if the audits come from `Audit.objects.whole()`."""
    reports = {audit.pk: Report(audit, []) for audit in audits}
    sample, answers = SampledImage.objects.filter(audit__in=list(reports), spare=False), defaultdict(list)
    marks = ExpertLabel.objects.filter(drawn__audit__in=list(reports))
    for pk, answer in marks.values_list("drawn", "answer"):
        answers[pk].append(answer)
    for pk, audit, *fields, finding in sample.values_list("pk", "audit", *Row._fields[:-1]):
        # The marks go with an image that is deleted for good, and what they added up to stays.
        reports[audit].rows.append(Row._make([*fields, finding, answers[pk] or [finding]]))
    return list(reports.values())


def quoted(release: Release) -> Report | None:
    """The audit whose error rate stands for the release."""
    return next(iter(of(Audit.objects.whole().filter(release=release).finished()[:1])), None)
