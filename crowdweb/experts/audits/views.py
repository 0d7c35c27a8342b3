from collections import defaultdict
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST, require_safe

from aggregation import InputError, quality
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.forms import page_with_form, posted, refusal_in, render_forms
from crowdweb.core.paging import Pager, whole_number
from crowdweb.experts.answers import options_of
from crowdweb.experts.audits import charts, corrections, judgements, judges, questions, reports, samples
from crowdweb.experts.audits.forms import AuditForm, SizeForm
from crowdweb.experts.audits.models import Audit
from crowdweb.experts.labelling import keys, screen
from crowdweb.experts.models import ExpertLabel
from crowdweb.releases.models import Release
from crowdweb.synsets.access import synset_page
from crowdweb.synsets.models import Synset

UNCORRECTED = "That choice no longer counts in the synset. The audit has your mark, and today's label stays."


@synset_page(post=Role.EXPERT)
def audits(request: HttpRequest, synset: Synset) -> HttpResponse:
    asked = whole_number(request, "run")
    run = asked or synset.runs.final_first().values_list("pk", flat=True).first()
    initial = {"run": run, "sample_size": min(samples.DEFAULT_SIZE, synset.current.image_count)}
    form = AuditForm(synset, posted(request), initial=initial)
    if form.is_valid():
        with refusal_in(form):
            audit = samples.start(form.cleaned_data.pop("run"), **form.cleaned_data, user=user_of(request))
            return redirect("audit-judge", audit.pk)
    found = Audit.objects.whole().filter(synset=synset).order_by("-pk")
    pager = Pager.of(request, found.count(), 10)
    context = {
        "synset": synset,
        "form": form,
        "has_runs": synset.runs.done().exists(),
        "reports": reports.of(found[pager.start : pager.stop]),
        "pager": pager,
        "open_keys": _open_keys(synset),
        "starting": bool(form.is_bound or asked or not pager.total),
    }
    return render_forms(request, "audits/audits.html", context)


def _open_keys(synset: Synset) -> int:
    """Those that should be labelled before an audit. With no crowd there is always another round."""
    return 0 if synset.current.solo else keys.open_count(synset)


@require_POST
def start_of_release(request: HttpRequest, pk: int) -> HttpResponse:
    release, form = fetch(request, Release.objects.visible(), pk, Role.EXPERT), SizeForm(request.POST)
    if not form.is_valid():
        raise InputError(f"The sample's size is a whole number from 1 to {samples.MAX_SIZE:,}.")
    return redirect("audit-judge", samples.start(release, **form.cleaned_data, user=user_of(request)).pk)


@require_safe
@never_cache
def report(request: HttpRequest, pk: int) -> HttpResponse:
    audit = fetch(request, Audit.objects.whole(), pk, Role.VIEWER)
    (found,) = reports.of([audit])
    context = _around(audit) | {"report": found}
    if found.complete:
        context |= _findings(request, found)
    if found.complete and audit.synset:
        context["open_keys"] = _open_keys(audit.synset)
        context["final"] = audit.synset.runs.final_first().only("method", "parameters", "synset").first()
    return render(request, "audits/report.html", context)


@never_cache  # Or Back would show marks as they were.
@page_with_form
def judge(request: HttpRequest, pk: int) -> HttpResponse:
    audit, user = fetch(request, Audit.objects.whole(), pk, Role.EXPERT), user_of(request)
    if request.method == "POST":
        drawn, value = screen.item_from(request), request.POST.get("answer", "")
        value = questions.about(audit).from_screen(value)
        uncorrected = judgements.judge(audit, user, {drawn: value}, screen.given_at(request))
        asked, items = _screen(audit, user)
        differs = any(item.id == drawn and item.others == judges.DIFFERS for item in items)
        notice = judges.DIFFERENCE if differs else UNCORRECTED if uncorrected else ""
        return screen.reply(items, asked if audit.release else None, notice)
    asked, items = _screen(audit, user)
    context = screen.mixed_context(asked, items, reverse("audit-judge", args=[pk])) | _around(audit)
    context["options"] = asked[0].options if audit.synset else []
    return render(request, "audits/judge.html", context)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    audit = fetch(request, Audit.objects.whole(), pk, Role.ADMIN)
    samples.delete(audit)
    messages.success(request, "The audit is deleted. The final labels keep its corrections.")
    return redirect(audit.release) if audit.release else redirect("audits", audit.synset_id)


def _around(audit: Audit) -> dict[str, Any]:
    """An audit's pages stand under its synset's tabs, or else its project's."""
    base = "synsets/base.html" if audit.synset else "projects/base.html"
    return {"audit": audit, "base": base, "project": audit.project, "synset": audit.synset}


def _findings(request: HttpRequest, report: reports.Report) -> dict[str, Any]:
    """All that would tell a judge of the labels, and so waits for the end."""
    audit, asked = report.audit, report.asked
    sample = audit.sample.filter(spare=False).select_related("image").order_by("pk")
    wrong = [one for one in sample if one.finding.isdigit() and one.finding != one.label]
    pager = Pager.of(request, len(wrong))
    classes = [row for row in report.classes if row["precision"] or row["recall"]]
    choices = audit.release.parts.values_list("choices", flat=True) if audit.release else [asked[None].names]
    weights = report.weights(report.judged)
    return {
        "wrong": [
            (one.shown, of.title, of.name_of(one.label), of.name_of(one.finding))
            for one in wrong[pager.start : pager.stop]
            for of in [asked[one.part_id]]
        ],
        "pager": pager,
        "corrections": corrections.measured(report),
        "classes": classes,
        "unmeasured": sum(map(len, choices)) - sum(row["synset"] is not None for row in classes),
        "weighted": len(weights) and weights.max() > 1.2 * weights.min(),
        "enough": quality.ENOUGH,
        "comparison": report.comparison,
        "measures": report.comparison and charts.measures(report.comparison),
    }


def _screen(audit: Audit, user: User) -> tuple[list[screen.Question], list[screen.Item]]:
    """Of labels, only what this audit's judges said: one from a review or another audit would unblind them."""
    sample, asked = list(audit.sample.select_related("image").order_by("pk")), questions.of(audit)
    said: dict[int, dict[int, str]] = defaultdict(dict)
    marks = ExpertLabel.objects.filter(drawn__audit=audit)
    for drawn, judge, answer in marks.values_list("drawn", "user", "answer"):
        said[drawn][judge] = answer
    # In the order of the sample, so that a stand-in's synset moves no other's place.
    places = {pk: place for place, pk in enumerate(dict.fromkeys(one.part_id for one in sample))}
    first_drawn = sum(stratum["planned"] for stratum in audit.strata)
    items = [
        screen.Item(
            one.shown,
            asked[one.part_id].to_screen(said[one.pk].get(user.pk, "")),
            judges.remark(said[one.pk].values(), own=user.pk in said[one.pk]),
            id=one.pk,
            question=places[one.part_id],
        )
        for one in judges.in_own_order(sample, first_drawn, audit.project_id, user)
    ]
    return [_on_screen(asked[part]) for part in places], items


def _on_screen(question: questions.Question) -> screen.Question:
    choices = [offer._asdict() | {"id": value} for value, offer in question.offers.items()]
    part, synset = question.part, question.synset
    definition = part.card["definition"] if part else getattr(synset, "definition", "")
    has_tags = bool(synset and synset.has_tags)
    return screen.Question(question.title, definition, options_of(choices, has_tags), has_tags)
