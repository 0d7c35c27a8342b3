"""Making and downloading training sets."""

from functools import partial
from typing import Any

from django.http import HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import Accepted, PageQuery, page, page_of_rows, paged, valid, window
from crowdweb.core.downloads import download
from crowdweb.releases import archives
from crowdweb.releases.api.labels import Share
from crowdweb.releases.datasets import entries, files, plans, recipes
from crowdweb.releases.datasets.models import Conflicts, Dataset, RareClasses
from crowdweb.releases.models import Release
from crowdweb.releases.selection import FLAGS
from crowdweb.synsets.api import PictureUrl

Column = partial(serializers.CharField, required=False, allow_blank=True, allow_null=True, max_length=1000)


class NewDataset(serializers.Serializer):
    layout = serializers.ChoiceField(
        recipes.LAYOUTS,
        default="folders",
        help_text="`original` gives an imported data set back as it came, with only its corrected labels changed, and "
        "`changes.csv`. It takes no other field but `synsets`.",
    )
    splits = serializers.DictField(
        child=Share(),
        required=False,
        help_text="The shares of `train`, `validation` and `test`. By default, images that came in splits "
        "keep them, and others get train 0.8 and test 0.2.",
    )
    group_by = Column(
        help_text="A column of metadata, such as a patient. Each value's pictures stay in one split."
    )
    split_by = Column(
        help_text="A column of metadata that gives each picture's split, in place of `splits`. Empty for new splits."
    )
    seed = serializers.IntegerField(default=0, min_value=0, max_value=recipes.MAX_SEED)
    min_probability = Share(
        required=False,
        help_text="A less probable label is left out; an expert's never is. "
        "Without it, only a label that no person gave needs a probability, of 0.9.",
    )
    synsets = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="Keys, names or ids: of one synset, whose choices are the classes, or of several yes/no ones. "
        "By default every yes/no synset.",
    )
    conflicts = serializers.ChoiceField(
        Conflicts.values,
        default=Conflicts.OMIT.value,
        help_text="Pictures that several synsets accept, or whose copies are labelled differently.",
    )
    rare_classes = serializers.ChoiceField(
        RareClasses.values,
        default=RareClasses.REFUSE.value,
        help_text="Classes that can't be in every split.",
    )
    keep = serializers.ListField(
        child=serializers.ChoiceField(FLAGS),
        required=False,
        help_text="Marked or tied images to keep all the same.",
    )


class DatasetAccepted(Accepted):
    dataset = serializers.IntegerField()


class DatasetSerializer(serializers.ModelSerializer):
    done = serializers.BooleanField()
    layout = serializers.CharField()
    splits = serializers.SerializerMethodField()
    classes = serializers.ListField(child=serializers.CharField())
    columns = serializers.ListField(child=serializers.CharField(), help_text="Of its pictures' metadata.")
    keep = serializers.ListField(child=serializers.CharField())
    conflicts = serializers.CharField()
    rare_classes = serializers.CharField()
    min_model_probability = serializers.FloatField(help_text="For labels that no person gave.")
    counts = serializers.DictField(
        help_text="Once done: `pictures`, those in each of the `splits`, `stored` as classes × splits, `listed` with "
        "no stored picture, `unvoted` (labelled by no person), `duplicates`, `conflicts`, and `left_out` by reason. "
        "`pictures`, `listed` and `left_out` add up to `images`. The layout `original` has `changed` labels."
    )

    class Meta:
        model = Dataset
        exclude = ["original", "parts", "whole_release", "has_tags", "created_by", "arrays"]

    def get_splits(self, dataset: Dataset) -> dict[str, float]:
        return dict(dataset.splits)


class ConflictSerializer(serializers.Serializer):
    image = serializers.CharField(source="image.key")
    url = PictureUrl()
    labels = serializers.ListField(child=serializers.CharField(), help_text="The likeliest first.")


class Datasets(APIView):
    @extend_schema(
        operation_id="releases_datasets_list", parameters=[PageQuery], responses=paged(DatasetSerializer)
    )
    def get(self, request: Request, pk: int) -> Response:
        """The release's training sets, newest first."""
        release = fetch(request, Release.objects.visible(), pk, Role.VIEWER)
        return page_of_rows(request, release.datasets.all(), DatasetSerializer, newest_first=True)

    @extend_schema(request=NewDataset, responses={202: DatasetAccepted})
    def post(self, request: Request, pk: int) -> Response:
        """Split the release's pictures. With the same seed and splits, a picture keeps its split in later releases."""
        release = fetch(request, Release.objects.visible(), pk, Role.EXPERT)
        described = recipes.describe(release, **valid(NewDataset, request.data))
        dataset = plans.start(described, user=user_of(request))
        return Response({"job": dataset.job_id, "dataset": dataset.pk}, status=202)


class DatasetDetail(APIView):
    @extend_schema(responses=DatasetSerializer)
    def get(self, request: Request, pk: int) -> Response:
        """What is in a training set, and what was left out."""
        return Response(DatasetSerializer(fetch(request, Dataset.objects.whole(), pk, Role.VIEWER)).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, pk: int) -> Response:
        """Delete a training set. Its pictures keep their splits in later training sets."""
        plans.delete(fetch(request, Dataset.objects.whole(), pk, Role.ADMIN))
        return Response(status=204)


class DatasetConflicts(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(ConflictSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The pictures that several synsets accept, or whose copies are labelled differently."""
        dataset = _built(request, pk)
        shown, cursor = window(request, dataset.counts["conflicts"])
        rows = list(entries.read(dataset, "conflicts", shown.start, shown.stop))
        results: Any = ConflictSerializer(rows, many=True, context={"request": request}).data
        return page(request, results, cursor)


class Download(APIView):
    @extend_schema(responses={(200, "application/zip"): OpenApiTypes.BINARY})
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """A ZIP of `SPLIT/CLASS/picture`, with metadata, a card and `croissant.json`; or of the original."""
        dataset = _built(request, pk)
        return download(archives.as_zip(files.files(dataset)), f"{dataset.title[:120]} training set", "zip")


def _built(request: Request, pk: int) -> Dataset:
    dataset = fetch(request, Dataset.objects.whole(), pk, Role.VIEWER)
    if not dataset.done:
        why = (dataset.job and dataset.job.error) or "Wait for its job."
        raise InputError(f"The training set is not built. {why}")
    return dataset
