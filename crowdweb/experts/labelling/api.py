from dataclasses import replace
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from crowdweb.accounts.projects.access import user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import ImageKey, PageQuery, page_of_rows, paged, valid
from crowdweb.experts import experts
from crowdweb.experts.answers import resolve_answers
from crowdweb.experts.labelling import keys, rounds
from crowdweb.experts.models import UNDECIDED, ExpertLabel, LabelPurpose, Mark
from crowdweb.synsets import images
from crowdweb.synsets.access import fetch_synset
from crowdweb.synsets.api import PictureUrl


class KeyImageSerializer(serializers.Serializer):
    image = serializers.CharField(source="image.key")
    url = PictureUrl()
    round = serializers.IntegerField()
    label = serializers.CharField(  # type: ignore[assignment]
        source="choice_name", read_only=True, allow_null=True, help_text="The experts' label so far."
    )
    disputed = serializers.SerializerMethodField()

    def get_disputed(self, key: Any) -> bool:
        return key.mark == Mark.DISPUTED


class NewLabel(serializers.Serializer):
    image = ImageKey(help_text="The image's key.")
    label = serializers.CharField(  # type: ignore[assignment]
        help_text="A choice; or `ambiguous`, `unseen` (can't be seen), `no-choice` (fits none), "
        "or `cleared` to take yours back. Tags stand between bars, as in `cat|dog`, or are `none`."
    )
    note = serializers.CharField(default="", allow_blank=True, max_length=2000)
    settles = serializers.BooleanField(
        default=False, help_text="Ends a dispute: earlier labels stop counting."
    )


class LabelsSaved(serializers.Serializer):
    saved = serializers.IntegerField()
    action = serializers.UUIDField(help_text="For undoing those that you had not given before.")
    open = serializers.IntegerField(help_text="Key images that still wait for a label.")
    runs = serializers.ListField(
        child=serializers.IntegerField(), help_text="Started, if this finished a round or there are no votes."
    )


class ExpertLabelSerializer(serializers.ModelSerializer):
    image = serializers.CharField(source="image.key")
    label = serializers.CharField(source="spelled", read_only=True)  # type: ignore[assignment]
    expert = serializers.CharField(source="user", allow_null=True)
    source = serializers.CharField(help_text=", ".join(LabelPurpose.values))  # type: ignore[assignment]

    class Meta:
        model = ExpertLabel
        fields = ["image", "label", "expert", "source", "note", "settles", "action", "created", "undone"]


class OutlookSerializer(serializers.Serializer):
    judged = serializers.IntegerField(help_text="Images that an expert has judged.")
    first_guesses = serializers.BooleanField(help_text="The labels rest on the choices' names alone.")
    wrong = serializers.FloatField(
        source="estimate.wrong",
        allow_null=True,
        help_text="The share of the model's labels that is likely wrong.",
    )
    low = serializers.FloatField(source="estimate.low", allow_null=True)
    high = serializers.FloatField(source="estimate.high", allow_null=True)
    gain = serializers.FloatField(
        source="estimate.gain",
        allow_null=True,
        help_text="How many of them another 50 labels would put right.",
    )
    stop = serializers.BooleanField(help_text="More labelling is not worth it.")
    sentence = serializers.CharField()
    job = serializers.IntegerField(
        source="pending.job_id",
        allow_null=True,
        help_text="The run that takes in the latest labels, until it ends.",
    )


class StandingSerializer(serializers.Serializer):
    round = serializers.IntegerField()
    open = serializers.IntegerField(help_text="Key images that wait for a label.")
    corrected = serializers.IntegerField(
        allow_null=True, help_text="The last round's own labels that it changed."
    )
    changed = serializers.IntegerField(allow_null=True, help_text="Other labels that the last round changed.")
    other_labels = serializers.IntegerField(
        help_text="Expert labels outside the round that came meanwhile, and have a part in `changed`."
    )
    settled = serializers.BooleanField(help_text="More labelling has stopped changing labels.")
    outlook = OutlookSerializer(allow_null=True, help_text="Only while the synset has no votes.")


class KeyImages(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(KeyImageSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The key images of all rounds. An ambiguous or unseen one leaves the list, and another joins it."""
        synset = fetch_synset(request, pk)
        replaced = synset.verdicts.filter(mark__in=UNDECIDED).values("image")
        listed = keys.listed(synset).exclude(image__in=replaced).select_related("image")
        return page_of_rows(request, listed, KeyImageSerializer)


class ExpertLabels(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(ExpertLabelSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """All that experts have said, oldest first."""
        said = fetch_synset(request, pk).expert_labels.select_related("image", "choice", "user")
        return page_of_rows(request, said, ExpertLabelSerializer)

    @extend_schema(request=NewLabel(many=True), responses=LabelsSaved)
    def post(self, request: Request, pk: int) -> Response:
        """Label any of the synset's images: all of the list or, if one is faulty, none."""
        synset = fetch_synset(request, pk, Role.EXPERT)
        if not isinstance(request.data, list):
            raise InputError('Send a list, such as [{"image": "1.jpg", "label": "yes"}].')
        items = valid(NewLabel, request.data, many=True, max_length=experts.MAX_LABELS)
        resolved = resolve_answers(synset, [(item["image"], item["label"]) for item in items])
        ids = images.ids_by_key(synset, [item["image"] for item in items])
        remarks = {ids[item["image"]]: {"note": item["note"], "settles": item["settles"]} for item in items}
        answers = [(image, replace(answer, **remarks[image])) for image, answer in resolved]
        action, runs = keys.label(synset, user_of(request), answers)
        saved = {"saved": len(answers), "action": action, "open": keys.open_count(synset)}
        return Response(saved | {"runs": [run.pk for run in runs]})


class Rounds(APIView):
    @extend_schema(responses=StandingSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """Where labelling stands, and whether more of it would change anything."""
        return Response(StandingSerializer(rounds.standing(fetch_synset(request, pk))).data)

    @extend_schema(request=None, responses={201: StandingSerializer})
    def post(self, request: Request, pk: int) -> Response:
        """Add a round of key images, once the last is labelled and its run is done.

        With no votes, it waits for no run, and leaves a round that is still open as it is.
        """
        synset = fetch_synset(request, pk, Role.EXPERT)
        rounds.add(synset, user_of(request))
        return Response(StandingSerializer(rounds.standing(synset)).data, status=201)
