from collections import defaultdict
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from aggregation import InputError, error_rate
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.paging import Pager
from crowdweb.experts import experts
from crowdweb.experts.audits import judges
from crowdweb.experts.labelling import screen
from crowdweb.releases.auditing import judging, reports, sampling
from crowdweb.releases.forms import ReleaseAuditForm
from crowdweb.releases.models import Release, ReleaseAudit, ReleaseJudgement


@require_POST
def start(request: HttpRequest, pk: int) -> HttpResponse:
    release = fetch(request, Release.objects.visible(), pk, Role.EXPERT)
    form = ReleaseAuditForm(request.POST)
    if not form.is_valid():
        raise InputError(f"The sample's size is a whole number from 1 to {sampling.MAX_SIZE:,}.")
    audit = sampling.start(release, form.cleaned_data["sample_size"], user=user_of(request))
    return redirect("release-audit-judge", audit.pk)


@require_safe
@never_cache
def report(request: HttpRequest, pk: int) -> HttpResponse:
    audit = fetch(request, ReleaseAudit.objects.whole(), pk, Role.VIEWER)
    found = reports.Report(audit)
    context: dict[str, Any] = {
        "project": audit.project,
        "release": audit.release,
        "audit": audit,
        "report": found.summary(),
    }
    if found.complete:
        parts = judging.parts_of(audit)
        wrong = [
            (
                one,
                parts[one.part_id],
                parts[one.part_id].choices[one.label],
                parts[one.part_id].choices[int(one.finding)],
            )
            for one in audit.sample.filter(spare=False).order_by("pk")
            if one.finding.isdigit() and int(one.finding) != one.label
        ]
        pager = Pager.of(request, len(wrong))
        measured = [row for row in found.classes if row["precision"] or row["recall"]]
        every_class = sum(map(len, audit.release.parts.values_list("choices", flat=True)))
        context |= {
            "wrong": wrong[pager.start : pager.stop],
            "pager": pager,
            "classes": measured,
            "unmeasured": every_class - sum(row["synset"] is not None for row in measured),
            "weighted": audit.strata[0]["size"] > 1.2 * audit.strata[-1]["size"],
            "enough": error_rate.ENOUGH,
        }
    return render(request, "releases/audit.html", context)


@never_cache  # Or Back would show marks as they were.
@require_http_methods(["GET", "HEAD", "POST"])
def judge(request: HttpRequest, pk: int) -> HttpResponse:
    audit, user = fetch(request, ReleaseAudit.objects.whole(), pk, Role.EXPERT), user_of(request)
    if request.method == "POST":
        drawn = screen.item_from(request)
        judging.judge(audit, user, {drawn: request.POST.get("answer", "")}, screen.given_at(request))
        questions, items = _screen(audit, user)
        differs = any(item.id == drawn and item.others == judges.DIFFERS for item in items)
        return screen.reply(items, questions, judges.DIFFERENCE if differs else "")
    context = screen.mixed_context(*_screen(audit, user), reverse("release-audit-judge", args=[pk]))
    context |= {"base": "projects/base.html", "project": audit.project, "audit": audit}
    return render(request, "releases/judge.html", context)


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    audit = fetch(request, ReleaseAudit.objects.whole(), pk, Role.ADMIN)
    sampling.delete(audit)
    messages.success(request, "The audit is deleted. The final labels keep its corrections.")
    return redirect(audit.release)


def _screen(audit: ReleaseAudit, user: User) -> tuple[list[screen.Question], list[screen.Item]]:
    """The synsets as they were released. Of labels, only what this audit's judges said."""
    sample, parts = list(audit.sample.order_by("pk")), judging.parts_of(audit)
    said: dict[int, dict[int, str]] = defaultdict(dict)
    for drawn, judge, answer in ReleaseJudgement.objects.filter(drawn__audit=audit).values_list(
        "drawn", "user", "answer"
    ):
        said[drawn][judge] = answer
    # In the order of the sample, so that a stand-in's synset moves no other's place.
    places = {pk: place for place, pk in enumerate(dict.fromkeys(one.part_id for one in sample))}
    questions = []
    for part in map(parts.__getitem__, places):
        choices = [
            {"id": place, "name": choice["label"], "definition": choice.get("definition", "")}
            for place, choice in enumerate(part.card["labels"])
        ]
        questions.append(screen.Question(part.name, part.card["definition"], experts.options_of(choices)))
    first_drawn = sum(stratum["planned"] for stratum in audit.strata)
    items = [
        screen.Item(
            one.image,
            said[one.pk].get(user.pk, ""),
            judges.remark(said[one.pk].values(), own=user.pk in said[one.pk]),
            id=one.pk,
            question=places[one.part_id],
        )
        for one in judges.in_own_order(sample, first_drawn, audit.release.project_id, user)
    ]
    return questions, items
