"""The page and the route that edit a synset's choices."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from aggregation.choices import fold
from aggregation.readers.contract import ANSWER_SIZE
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import Accepted, Id, page, paged, valid
from crowdweb.core.paging import Pager
from crowdweb.review import tags
from crowdweb.synsets.editing import creation
from crowdweb.synsets.models import Synset
from crowdweb.votes import choices
from crowdweb.votes.forms import LISTED_MERGES, ChoicesForm

_PAGE = 50


@never_cache  # Or Back would show the choices as they were.
@require_http_methods(["GET", "HEAD", "POST"])
def edit_choices(request: HttpRequest, pk: int) -> HttpResponse:
    synset = fetch(request, Synset.objects.visible(), pk, Role.ADMIN)
    if synset.owner.has_tags:
        return tags.add_tags(request, synset.owner)
    if request.method != "POST":
        return render(request, "synsets/choices.html", _context(request, synset, None))
    with transaction.atomic():
        synset.lock()  # So that nobody saves between the look for conflicts and this save.
        context = _context(request, synset, request.POST)
        form = context["form"]
        try:
            if form.is_valid():
                if edits := form.edits():
                    choices.edit(synset, edits, user=user_of(request))
                if reordered := "ordered" in form.changed_data:
                    Synset.objects.filter(pk=pk).update(ordered=form.cleaned_data["ordered"])
                messages.success(
                    request, "The choices are saved." if edits or reordered else "Nothing was changed."
                )
                return redirect(request.get_full_path())
        except InputError as error:
            form.add_error(None, str(error))
    return render(request, "synsets/choices.html", context, status=409 if form.conflicts else 400)


def _context(request: HttpRequest, synset: Synset, data: QueryDict | None) -> dict:
    listed, search = choices.listed(synset), request.GET.get("search", "").strip()
    found = [choice for choice in listed if fold(search) in fold(f"{choice.name} {choice.definition}")]
    pager = Pager.of(request, len(found), _PAGE)
    counts = {choice["id"]: choice for choice in synset.current.choices}
    votes = {pk: choice["votes"] for pk, choice in counts.items()}
    form = ChoicesForm(listed, found[pager.start : pager.stop], votes, data, synset.ordered)
    return {
        "form": form,
        "rows": [row | {"counts": counts.get(row["choice"].pk)} for row in form.rows()],
        "merges": listed if len(listed) > LISTED_MERGES else [],
        "searchable": len(listed) > _PAGE or search,
        "search": search,
        "pager": pager,
        "synset": synset,
    }


class ChoiceSerializer(serializers.Serializer):
    id = Id(allow_null=True, default=None, help_text="Leave it out to add a choice.")
    name = serializers.CharField(max_length=ANSWER_SIZE)
    definition = serializers.CharField(max_length=choices.DEFINITION_SIZE, required=False, allow_blank=True)
    merged_into = Id(
        allow_null=True, required=False, help_text="The id of the choice that its votes count as."
    )
    ignored = serializers.BooleanField(required=False)
    split = serializers.BooleanField(
        read_only=True, help_text="It is ignored because it was split into others."
    )
    removed = serializers.BooleanField(
        required=False, write_only=True, help_text="Takes back a choice that no vote or label has used."
    )


class Choices(APIView):
    @extend_schema(responses=paged(ChoiceSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The choices in order, then those that are merged or ignored. For tags, their synsets."""
        synset = fetch(request, Synset.objects.visible(), pk, Role.VIEWER)
        if synset.has_tags:
            tags = synset.tags.visible().order_by("pk").values("id", "name", "definition")
            plain = {"merged_into": None, "ignored": False, "split": False}
            return page(request, [{**tag, **plain} for tag in tags], None)
        rows = [
            {
                "id": choice.pk,
                "name": choice.name,
                "definition": choice.definition,
                "merged_into": choice.merged_into_id,
                "ignored": choice.ignored,
                "split": choice.split,
            }
            for choice in choices.listed(synset)
        ]
        return page(request, rows, None)

    @extend_schema(request=ChoiceSerializer(many=True), responses={202: Accepted})
    def put(self, request: Request, pk: int) -> Response:
        """Rename, define, merge, ignore or add choices, in their new order. What is left out stays as it is."""
        synset = fetch(request, Synset.objects.visible(), pk, Role.ADMIN)
        edits = valid(
            ChoiceSerializer, request.data, many=True, allow_empty=False, max_length=choices.EDITS_AT_ONCE
        )
        adds_tags = synset.has_tags and not any(edit["id"] for edit in edits)
        job = (creation.extend if adds_tags else choices.edit)(synset, edits, user=user_of(request))
        return Response({"job": job.pk}, status=202)
