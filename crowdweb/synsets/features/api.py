from typing import Any

from django.db.models import Q
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import FormParser, JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from aggregation.readers import ANSWER_SIZE, quoted
from crowdweb.accounts.projects.access import fetch, fetch_project, user_of
from crowdweb.accounts.projects.models import Project, Role
from crowdweb.core.api import (
    Accepted,
    PageQuery,
    accepted,
    page_of_rows,
    paged,
    valid,
    valid_upload,
)
from crowdweb.core.paging import as_number
from crowdweb.synsets.access import fetch_synset
from crowdweb.synsets.features import embeddings, vector_files, words
from crowdweb.synsets.features.models import Kind, VectorSet
from crowdweb.synsets.features.vector_files import OnClash
from crowdweb.synsets.models import Synset


class VectorSetSerializer(serializers.ModelSerializer):
    kind = serializers.CharField(
        help_text="An uploaded file's `features` or `predictions`, or embedded `pictures`."
    )
    name = serializers.CharField(help_text="The file's, or the model's.")
    model = serializers.CharField(
        help_text="What made a file's features or predictions, where that was said."
    )
    width = serializers.IntegerField(help_text="How many numbers an image has.")

    class Meta:
        model = VectorSet
        fields = ["id", "project", "synset", "kind", "name", "model", "width", "created"]


def _model_field(help_text: str) -> serializers.CharField:
    return serializers.CharField(default="", allow_blank=True, max_length=ANSWER_SIZE, help_text=help_text)


class FeaturesUploadSerializer(serializers.Serializer):
    file = serializers.FileField(
        required=False,
        allow_empty_file=True,
        help_text="An .npz with `image` and `features`. Without it, the stored pictures are embedded.",
    )
    synset = serializers.CharField(
        required=False,
        allow_blank=True,
        max_length=ANSWER_SIZE,
        help_text="The name or id of the synset that the file is for. By default, the one whose keys it fits.",
    )
    on_clash = serializers.ChoiceField(
        [OnClash.SHARE.value, OnClash.REFUSE.value],
        default=OnClash.REFUSE.value,
        help_text="When its keys fit synsets that may be about different images: `share` it among them, or `refuse`.",
    )
    model = _model_field(
        "What made the features, if the file has no `model`. Only files of one model fill in for each other."
    )
    add_images = serializers.BooleanField(
        default=False,
        help_text="Add the keys that match no image to the synset, as images with no vote, so that they are labelled.",
    )


class PredictionsUploadSerializer(serializers.Serializer):
    file = serializers.FileField(
        allow_empty_file=True,
        help_text="A table with `image`, and a column of probabilities for each choice.",
    )
    model = _model_field("Its name, to keep several models' predictions.")


class SearchSerializer(serializers.Serializer):
    phrase = serializers.CharField(max_length=words.PHRASE_SIZE, help_text="Such as: a cat in a box.")


def _given(request: Request, serializer: type[serializers.Serializer]) -> Any:
    given = valid_upload(request, serializer)
    if len(request.FILES.getlist("file")) > 1:
        raise InputError("Send one file at a time.")
    return given


def _named(project: Project, name: str) -> Synset:
    synsets = project.synsets.visible()
    for named in (Q(name=name), Q(key=name), Q(pk=as_number(name))):
        if found := synsets.filter(named).first():
            return found
    raise InputError(f"The project has no synset {quoted(name)}.")


class Features(APIView):
    parser_classes = [MultiPartParser, FormParser, JSONParser]

    @extend_schema(operation_id="features_list", parameters=[PageQuery], responses=paged(VectorSetSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The features and predictions that runs use."""
        project = fetch_project(request, pk)
        return page_of_rows(request, project.vector_sets.filter(active=True), VectorSetSerializer)

    @extend_schema(request={"multipart/form-data": FeaturesUploadSerializer}, responses={202: Accepted})
    def post(self, request: Request, pk: int) -> Response:
        """Store a file of features. With no file, embed the stored pictures, and every later one too.

        Asking to embed also moves a project that has an earlier model to the server's present one.
        A bad file fails the job, and nothing of it is kept. Synsets whose features change are run again.
        """
        project, user = fetch_project(request, pk, Role.ADMIN), user_of(request)
        given = _given(request, FeaturesUploadSerializer)
        synset = _named(project, name) if (name := given.pop("synset", "")) else None
        if "file" in given:
            return accepted(
                vector_files.start(project, kind=Kind.FEATURES, user=user, synset=synset, **given)
            )
        if synset:
            raise InputError(
                "Pictures are embedded for the whole project. Leave `synset` out, or send a file."
            )
        return accepted(embeddings.turn_on(project, user=user))


class VectorSetDetail(APIView):
    @extend_schema(responses={202: Accepted})
    def delete(self, request: Request, pk: int) -> Response:
        """Remove a file of features or predictions, or turn embedding off."""
        found = fetch(request, VectorSet.objects.filter(active=True), pk, Role.ADMIN)
        return accepted(vector_files.remove(found, user=user_of(request)))


class Searches(APIView):
    @extend_schema(request=SearchSerializer, responses={202: Accepted})
    def post(self, request: Request, pk: int) -> Response:
        """Search the pictures by a phrase. The job's result has the keys of the best 480 as `images`."""
        synset = fetch_synset(request, pk, Role.EXPERT)
        phrase = valid(SearchSerializer, request.data)["phrase"]
        return accepted(words.start_search(synset, phrase, user=user_of(request)))


class Predictions(APIView):
    parser_classes = [MultiPartParser]

    @extend_schema(request=PredictionsUploadSerializer, responses={202: Accepted})
    def post(self, request: Request, pk: int) -> Response:
        """Store a model's predictions in place of that `model`'s earlier ones. It should not have seen these votes."""
        synset, user = fetch_synset(request, pk, Role.ADMIN), user_of(request)
        given = _given(request, PredictionsUploadSerializer)
        job = vector_files.start(synset.project, kind=Kind.PREDICTIONS, user=user, synset=synset, **given)
        return accepted(job)
