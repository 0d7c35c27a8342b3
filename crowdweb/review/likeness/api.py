"""Likeness routes. Their lists are empty until the synset has features and they have been mapped."""

import numpy as np
from django.http import Http404
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from crowdweb.core.api import ImageKey, PageQuery, page, paged, valid
from crowdweb.core.paging import Positions, from_position
from crowdweb.review.likeness.finder import Finder
from crowdweb.runs.api import LabelSerializer
from crowdweb.synsets import images
from crowdweb.synsets.access import fetch_synset


class SimilarQuery(serializers.Serializer):
    image = ImageKey(help_text="The image's key, or the one that its votes give.")


class SimilarSerializer(LabelSerializer):
    duplicate = serializers.BooleanField(help_text="Whether it is a near-duplicate of the image.")


class DuplicateSerializer(LabelSerializer):
    group = serializers.IntegerField(help_text="Near-duplicates share it. It changes when the features do.")
    open = serializers.BooleanField(help_text="Whether the group's labels differ, and not all are experts'.")


def _window(request: Request, positions: Positions) -> tuple[slice, int | None]:
    query = valid(PageQuery, request.query_params)
    return from_position(positions, query.get("cursor", 0), query["limit"])


class Similar(APIView):
    @extend_schema(parameters=[SimilarQuery], responses=paged(SimilarSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The final labels of the images most like this one, the nearest first. It needs features."""
        synset, key = fetch_synset(request, pk), valid(SimilarQuery, request.query_params)["image"]
        image_id = images.ids_by_key(synset, [key]).get(key, 0)
        if synset.current.image_rows([image_id])[0] < 0:
            raise Http404("This synset has no such image.")
        if (finder := Finder.of(synset)) is None:
            return page(request, [], None)
        rows, is_copy = finder.similar(image_id)
        records = zip(finder.final.take(rows).records(), is_copy.tolist(), strict=True)
        return page(request, [record | {"duplicate": copy} for record, copy in records], None)


class Duplicates(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(DuplicateSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The final labels of the images that have near-duplicates, by group. It needs features."""
        finder = Finder.of(fetch_synset(request, pk))
        groups = finder.groups() if finder else []
        members = [(*member, group) for group in groups for member in zip(*group.in_order(), strict=True)]
        part, cursor = _window(request, [position for _, position, _ in members])
        records = finder.final.take([row for row, *_ in members[part]]).records() if finder else []
        extras = ({"group": group.number, "open": group.open} for *_, group in members[part])
        return page(request, [record | extra for record, extra in zip(records, extras, strict=True)], cursor)


class Outliers(APIView):
    @extend_schema(parameters=[PageQuery], responses=paged(LabelSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The final labels of the images that are unlike all others, the most unlike first. It needs features."""
        finder = Finder.of(fetch_synset(request, pk))
        rows, positions = finder.outliers() if finder else np.empty((2, 0), dtype=np.int64)
        part, cursor = _window(request, positions)
        return page(request, finder.final.take(rows[part]).records() if finder else [], cursor)
