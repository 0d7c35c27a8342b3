from collections import defaultdict

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from aggregation import InputError
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.paging import Pager, whole_number
from crowdweb.experts.audits import figures, judges, judging, reports, sampling
from crowdweb.experts.audits.forms import AuditForm
from crowdweb.experts.audits.models import Audit, Judgement
from crowdweb.experts.labelling import keys, screen
from crowdweb.synsets.models import Synset


@require_http_methods(["GET", "HEAD", "POST"])
def audits(request: HttpRequest, pk: int) -> HttpResponse:
    posted = request.method == "POST"
    synset = fetch(request, Synset.objects.visible(), pk, Role.EXPERT if posted else Role.VIEWER)
    asked = whole_number(request, "run")
    run = asked or synset.runs.final_first().values_list("pk", flat=True).first()
    form = AuditForm(synset, request.POST if posted else None, initial={"run": run})
    if form.is_valid():
        try:
            return redirect("audit-judge", sampling.start(**form.cleaned_data, user=user_of(request)).pk)
        except InputError as error:
            form.add_error(None, str(error))
    found = Audit.objects.whole().filter(synset=synset).order_by("-pk")
    pager = Pager.of(request, found.count(), 10)
    context = {
        "synset": synset,
        "form": form,
        "has_runs": synset.runs.done().exists(),
        "reports": reports.summaries(list(found[pager.start : pager.stop])),
        "pager": pager,
        "open_keys": keys.open_count(synset),
        "starting": bool(posted or asked or not pager.total),
    }
    return render(request, "audits/audits.html", context, status=400 if posted else 200)


@require_safe
@never_cache
def report(request: HttpRequest, pk: int) -> HttpResponse:
    audit = fetch(request, Audit.objects.whole(), pk, Role.VIEWER)
    summary = reports.summary(audit)
    context = {
        "synset": audit.synset,
        "audit": audit,
        "report": summary,
        "measures": figures.measures(summary),
        "open_keys": keys.open_count(audit.synset),
        "final": audit.synset.runs.final_first().only("method", "parameters", "synset").first(),
    }
    return render(request, "audits/report.html", context)


@never_cache  # Or Back would show marks as they were.
@require_http_methods(["GET", "HEAD", "POST"])
def judge(request: HttpRequest, pk: int) -> HttpResponse:
    audit = fetch(request, Audit.objects.whole(), pk, Role.EXPERT)
    user = user_of(request)
    if request.method == "POST":
        image, answer = screen.answer_from(request, audit.synset)
        judging.judge(audit, user, [(image, answer)], screen.given_at(request))
        items = _items(audit, user)
        differs = any(item.image.pk == image and item.others == judges.DIFFERS for item in items)
        return screen.reply(items, notice=judges.DIFFERENCE if differs else "")
    context = screen.context(audit.synset, _items(audit, user), reverse("audit-judge", args=[pk]))
    return render(request, "audits/judge.html", context | {"audit": audit})


@require_POST
def delete(request: HttpRequest, pk: int) -> HttpResponse:
    audit = fetch(request, Audit.objects.whole(), pk, Role.ADMIN)
    audit.delete()
    messages.success(request, "The audit is deleted. The final labels keep its corrections.")
    return redirect("audits", audit.synset_id)


def _items(audit: Audit, user: User) -> list[screen.Item]:
    """Only what this audit's judges said: a label from a review or another audit would unblind them."""
    own, findings = {}, defaultdict(list)
    for judgement in Judgement.objects.filter(sample__audit=audit):
        findings[judgement.sample_id].append(judgement.finding)
        if judgement.user_id == user.pk:
            own[judgement.sample_id] = judgement.answer
    samples = list(audit.samples.select_related("image").order_by("pk"))
    first_drawn = sum(min(cell["images"] - sum(cell["known"]), audit.sample_size) for cell in audit.cells)
    return [
        screen.Item(
            sample.image, own.get(sample.pk, ""), judges.remark(findings[sample.pk], sample.pk in own)
        )
        for sample in judges.in_own_order(samples, first_drawn, audit.synset.project_id, user)
    ]
