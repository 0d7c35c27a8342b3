"""The pages that edit a synset's choices."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from aggregation.choices import fold
from crowdweb.accounts.projects.access import user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.forms import posted, refusal_in, render_forms
from crowdweb.core.paging import Pager
from crowdweb.core.templatetags.pages import counted
from crowdweb.review import tags
from crowdweb.synsets.access import synset_page
from crowdweb.synsets.models import Synset
from crowdweb.votes import choices, splits
from crowdweb.votes.forms import LISTED_MERGES, ChoicesForm, SplitForm

_PAGE = 50


@synset_page(Role.ADMIN, post=Role.ADMIN)
def edit_choices(request: HttpRequest, synset: Synset) -> HttpResponse:
    if synset.owner.has_tags:
        return tags.add_tags(request, synset.owner)
    if request.method != "POST":
        return render(request, "synsets/choices.html", _context(request, synset))
    with transaction.atomic():
        synset.lock()  # So that nobody saves between the look for conflicts and this save.
        context = _context(request, synset)
        if (form := context["form"]).is_valid():
            with refusal_in(form):
                if edits := form.edits():
                    choices.edit(synset, edits, user=user_of(request))
                if reordered := "ordered" in form.changed_data:
                    Synset.objects.filter(pk=synset.pk).update(ordered=form.cleaned_data["ordered"])
                told = "The choices are saved." if edits or reordered else "Nothing was changed."
                messages.success(request, told)
                return redirect(request.get_full_path())
    return render(request, "synsets/choices.html", context, status=409 if form.conflicts else 400)


def _context(request: HttpRequest, synset: Synset) -> dict:
    listed, search = choices.listed(synset), request.GET.get("search", "").strip()
    found = [choice for choice in listed if fold(search) in fold(f"{choice.name} {choice.definition}")]
    pager = Pager.of(request, len(found), _PAGE)
    counts = {choice["id"]: choice for choice in synset.current.choices}
    votes = {pk: choice["votes"] for pk, choice in counts.items()}
    form = ChoicesForm(listed, found[pager.start : pager.stop], votes, posted(request), synset.ordered)
    return {
        "form": form,
        "rows": [row | {"counts": counts.get(row["choice"].pk)} for row in form.rows()],
        "merges": listed if len(listed) > LISTED_MERGES else [],
        "searchable": len(listed) > _PAGE or search,
        "search": search,
        "pager": pager,
        "synset": synset,
    }


@synset_page(Role.ADMIN, post=Role.ADMIN)
def split_choice(request: HttpRequest, synset: Synset, choice_id: int) -> HttpResponse:
    choice = get_object_or_404(synset.choices, pk=choice_id)
    form = SplitForm(posted(request), label_suffix="")
    if form.is_valid():
        with refusal_in(form, "parts"):
            parts = choices.parse(form.cleaned_data["parts"])
            done = splits.split(synset, choice.pk, parts, user=user_of(request))
            told = f"{choice} is split. Its votes on {counted(done.images, 'image')} are set aside"
            if done.collections:
                messages.success(request, f"{told}, and the link asks their workers again.")
                return redirect(done.collections[-1])
            messages.success(request, f"{told}. Import or collect new ones for those images.")
            return redirect("choices", synset.pk)
    context = {"synset": synset, "choice": choice, "form": form, "images": splits.image_count(synset, choice)}
    return render_forms(request, "synsets/split_choice.html", context)
