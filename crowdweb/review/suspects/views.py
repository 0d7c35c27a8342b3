from typing import Any

import numpy as np
from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from crowdweb.accounts.projects.access import user_of
from crowdweb.core.forms import cleaned
from crowdweb.core.jobs.models import PENDING
from crowdweb.core.templatetags.pages import counted, percent
from crowdweb.experts import experts
from crowdweb.experts.answers import Answer
from crowdweb.experts.audits import corrections, reports
from crowdweb.experts.audits.models import Audit
from crowdweb.experts.models import LabelPurpose, Mark
from crowdweb.imports import originals
from crowdweb.review import overrules
from crowdweb.review.likeness.finder import Finder
from crowdweb.review.suspects.suspicions import Suspicions
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets.access import synset_action, synset_page
from crowdweb.synsets.features import coverage
from crowdweb.synsets.models import Synset

_THRESHOLDS = (0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5)
_NAMED = 5


class AcceptForm(forms.Form):
    probability = forms.FloatField(min_value=0.5, max_value=1)
    #: Whose suggestions the reviewer saw counted.
    run = forms.IntegerField()


@synset_page()
def summary(request: HttpRequest, synset: Synset) -> HttpResponse:
    if (original := originals.of(synset)) is None:
        return redirect("queue", synset.pk)
    outlook, source = Suspicions.of(FinalLabels(synset)), original.upload.source
    busy = synset.project.jobs.filter(status__in=PENDING, waiting=False).order_by("pk")
    job = busy.filter(kind=coverage.EMBED).first() or busy.filter(not_before=None).first()
    # An image that was removed from the synset stays in its set, with no picture.
    bare = np.array(synset.image_set.images.filter(picture=None).values_list("pk", flat=True), np.int64)
    rows = synset.current.image_rows(bare)
    lacking = np.sort(rows[rows >= 0])
    context: dict[str, Any] = {
        "synset": synset,
        "original": original,
        "source": source,
        "outlook": outlook,
        "job": job and (job.groups.first() or job),
        "unreadable": len(lacking),
        "unreadable_keys": synset.current.arrays.take("image_keys", lacking[:_NAMED]).tolist(),
        "measured": _measured(synset),
    }
    if finder := Finder.of_duplicates(synset):
        groups = finder.groups()
        context |= {
            "compared": finder.by_features,
            "conflicts": sum(group.open for group in groups),
            "leaks": sum(finder.leaks(groups).values()),
            "outliers": len(finder.outliers()[0]) if finder.by_features else None,
        }
    if outlook:
        chances = outlook.suggestions["probability"]
        counts = [(least, int(np.count_nonzero(chances >= least))) for least in _THRESHOLDS]
        context["thresholds"] = [(least, count) for least, count in counts if count]
        context["unseen"] = synset.current.image_count - max(
            outlook.run.evidence.get(kind, {}).get("images", 0) for kind in ("features", "predictions")
        )
    return render(request, "suspects/summary.html", context)


def _measured(synset: Synset) -> dict[str, Any] | None:
    """By the latest finished audit of the synset, or of a release that holds it alone."""
    audits = Audit.objects.whole().filter(project=synset.project_id).finished().order_by("-pk")
    own = audits.filter(synset=synset) | audits.filter(release__synset_count=1, release__parts__synset=synset)
    for report in reports.of(own[:1]):
        return (found := corrections.measured(report)) and found | {"audit": report.audit.pk}
    return None


@synset_action()
def accept(request: HttpRequest, synset: Synset) -> HttpResponse:
    """Take the suggestions that are at least so probable, as one action."""
    sent, outlook = cleaned(AcceptForm(request.POST)), Suspicions.of(FinalLabels(synset))
    if outlook is None or outlook.run.pk != sent["run"]:
        messages.warning(
            request, "Nothing was changed, as there are new suggestions since. Look at them again."
        )
        return redirect("suspects", synset.pk)
    least, choices = sent["probability"], synset.current.choices
    taken = outlook.suggestions[outlook.suggestions["probability"] >= least]
    note = f"A suggestion, accepted unseen with all that were at least {percent(least)} probable."
    answers = [
        (image, Answer(Mark.LABELLED, choices[choice]["id"], note))
        for image, choice in taken[: experts.MAX_LABELS][["id", "suggested"]].tolist()
    ]
    if action := answers and overrules.judge(
        synset, user_of(request), answers, LabelPurpose.ACCEPTED, keeps=True
    ):
        changed = counted(synset.expert_labels.filter(action=action).count(), "label")
        rest = f" Accept again for the other {len(taken) - len(answers):,}." * (len(taken) > len(answers))
        messages.success(request, f"Changed {changed}. You can undo that under History.{rest}")
    else:
        messages.info(request, "No suggestion that probable is waiting.")
    return redirect("suspects", synset.pk)
