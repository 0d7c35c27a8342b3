"""A labelled data set's error rate before and after it was corrected, from one audit's sample."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np

from aggregation.quality import Estimate
from aggregation.votes import UNLABELLED
from crowdweb.core.templatetags.pages import counted, percent
from crowdweb.experts import verdicts
from crowdweb.experts.audits.questions import Question
from crowdweb.experts.models import SampledImage
from crowdweb.runs.labels import final_run
from crowdweb.runs.models import Run
from crowdweb.synsets import images

if TYPE_CHECKING:
    from crowdweb.experts.audits.reports import Report


def measured(report: "Report") -> dict[str, Any] | None:
    """None until the audit is complete, and unless it is about given labels alone."""
    audit = report.audit
    if not (report.complete and report.judged) or (audit.release and audit.release.synset_count > 1):
        return None
    (question,) = report.asked.values()
    run = audit.run or (final_run(question.synset) if question.synset else None)
    if run is None or "given" not in run.results.layout:
        return None
    sample = [one for one in audit.sample.filter(spare=False) if one.finding.isdigit()]
    before = _share_wrong(report, sample, _given(question, run, sample))
    after, trusted = report.error_rate, ""
    if audit.run:  # A run has not seen the corrections that were made after it.
        ids = [one.image_id or 0 for one in sample]
        if corrected := verdicts.choices_at(run.synset, ids, audit.created):
            after = _share_wrong(report, sample, [corrected.get(image) for image in ids])
    if audit.run and run.expert_count:
        # A run's audit leaves out the labels that experts had settled.
        said, given = run.results.read("images")["expert"], run.results.read("given")
        changed = int(np.sum((said != UNLABELLED) & (given != UNLABELLED) & (said != given)))
        before = _with_known(before, report.labels, run.expert_count, changed)
        after = _with_known(after, report.labels, run.expert_count, 0)
        reviewed = counted(run.expert_count, "reviewed label")
        trusted = f" That takes the {reviewed} as right. An audit of a release tests those too."
    sentence = f"As given, {_rate(before)} of the labels were wrong. After the review, {_rate(after)} are."
    return {"before": asdict(before), "after": asdict(after), "sentence": sentence + trusted}


def _given(question: Question, run: Run, sample: list[SampledImage]) -> list[int | None]:
    """The id of the choice that each image came with, if it came with one."""
    assert question.synset
    by_key = images.ids_by_key(question.synset, [one.key for one in sample if one.key])
    rows = run.seen.image_rows([one.image_id or by_key.get(one.key, 0) for one in sample])
    ids = [*(choice["id"] for choice in run.seen.choices), None]
    places = np.where(rows >= 0, run.results.take("given", rows.clip(min=0)), UNLABELLED)
    return [ids[place] for place in places.tolist()]


def _share_wrong(report: "Report", sample: list[SampledImage], choice_ids: list[int | None]) -> Estimate:
    """The error rate with these choices in place of the audited labels. None leaves an image's label as it is."""
    (question,) = report.asked.values()
    assert question.synset
    today = question.synset.current.choice_index

    def is_wrong(one: SampledImage, choice_id: int | None) -> bool:
        if choice_id not in today:
            return one.finding != one.label
        offer = question.offers.get(one.finding)
        return offer is None or today.get(offer.today or 0) != today[choice_id]

    pairs = zip(sample, choice_ids, strict=True)
    return report.share_of(Counter(one.stratum for one, choice_id in pairs if is_wrong(one, choice_id)))


def _with_known(rate: Estimate, sampled: int, known: int, wrong: int) -> Estimate:
    shares = rate.value or 0, rate.low, rate.high
    return Estimate(*((share * sampled + wrong) / (sampled + known) for share in shares))


def _rate(rate: Estimate) -> str:
    return percent(rate.value, 1) + f" ({interval(rate)})" * (rate.low != rate.high)


def interval(share: Estimate) -> str:
    return f"95% interval {100 * share.low:.1f} to {100 * share.high:.1f}"
