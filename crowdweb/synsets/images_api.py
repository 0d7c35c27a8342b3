"""The routes that list, add and remove a synset's images, and read or delete a picture."""

from collections.abc import Iterable, Iterator
from typing import Any

from django.http import FileResponse, HttpResponseBase
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.parsers import JSONParser, MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from aggregation import InputError
from aggregation.readers import quoted
from crowdweb.accounts.projects.access import fetch, user_of
from crowdweb.accounts.projects.models import Role
from crowdweb.core.api import (
    Accepted,
    ImageKey,
    PageQuery,
    accepted,
    page,
    paged,
    valid,
    valid_upload,
)
from crowdweb.core.downloads import csv_chunks, download, escape_row
from crowdweb.core.paging import from_position
from crowdweb.imports import additions
from crowdweb.runs.labels import FinalLabels
from crowdweb.synsets import metadata, views
from crowdweb.synsets.access import fetch_synset
from crowdweb.synsets.api import PictureUrl
from crowdweb.synsets.editing import deletion
from crowdweb.synsets.forms import one_upload
from crowdweb.synsets.models import Image, Picture
from crowdweb.synsets.models.images import WEB_ADDRESS


class MetadataFilter(serializers.Serializer):
    column = serializers.CharField(
        required=False, help_text="Only images that have `value` in this metadata."
    )
    value = serializers.CharField(default="", allow_blank=True, help_text="Empty for those that have none.")


class ImagesQuery(MetadataFilter, PageQuery):
    unvoted = serializers.BooleanField(default=False, help_text="Only those with no vote.")


class SynsetImageSerializer(serializers.Serializer):
    image = serializers.CharField(source="image.key")
    url = PictureUrl()
    votes = serializers.IntegerField()
    unvoted = serializers.BooleanField()
    metadata = serializers.DictField(
        child=serializers.CharField(), help_text="Left out if there is none.", required=False
    )


class AddressSerializer(serializers.Serializer):
    image = ImageKey(max_length=100_000)
    url = serializers.RegexField(
        WEB_ADDRESS.pattern.replace("https?", "^[Hh][Tt][Tt][Pp][Ss]?"),
        required=False,
        allow_null=True,
        max_length=additions.ADDRESS_SIZE,
        error_messages={"invalid": "This is not an http(s) address."},
        help_text="Of its picture, for browsers to load.",
    )


class PicturesSerializer(serializers.Serializer):
    file = serializers.FileField(allow_empty_file=True, help_text="A picture, or a ZIP of pictures.")
    on_clash = serializers.ChoiceField(
        ["share", "refuse"],
        default="refuse",
        help_text="Where an image has another picture: `share` says that it is the same image, and replaces that.",
    )


class Adding(Accepted):
    def get_fields(self) -> dict[str, serializers.Field]:
        undo = serializers.IntegerField(
            required=False, help_text="For a file, which can be undone as an import."
        )
        return super().get_fields() | {"import": undo}


class RemovalQuery(serializers.Serializer):
    image = serializers.ListField(child=ImageKey(), min_length=1, help_text="A key. Repeat it for several.")


class Images(APIView):
    parser_classes = [JSONParser, MultiPartParser]

    @extend_schema(parameters=[ImagesQuery], responses=paged(SynsetImageSerializer))
    def get(self, request: Request, pk: int) -> Response:
        """The synset's images in key order, with or without votes."""
        synset, query = fetch_synset(request, pk), valid(ImagesQuery, request.query_params)
        snapshot = synset.current
        rows = metadata.rows_with(
            synset, snapshot.rows(query["unvoted"]), query.get("column"), query["value"]
        )
        first = snapshot.row_of(query["cursor"]) if query.get("cursor") else 0
        shown, onward = from_position(rows, first, query["limit"])
        found = snapshot.arrays.take("images", rows[shown])
        images = synset.images_in_order(found["id"].tolist())
        columns = metadata.Stored(synset.image_set_id).with_folders(images)
        listed = []
        for row, (image, votes) in enumerate(zip(images, found["counts"].sum(axis=1).tolist(), strict=True)):
            own = {name: texts[row] for name, texts in columns.items() if texts[row]}
            listed.append(
                {"image": image, "votes": votes, "unvoted": not votes} | ({"metadata": own} if own else {})
            )
        results: Any = SynsetImageSerializer(listed, many=True, context={"request": request}).data
        return page(request, results, None if onward is None else snapshot.cursor_of(onward))

    @extend_schema(
        request={"application/json": AddressSerializer(many=True), "multipart/form-data": PicturesSerializer},
        responses={202: Adding},
    )
    def post(self, request: Request, pk: int) -> Response:
        """Add images, as a file or as up to 20,000 addresses.

        A picture goes to the synset's image that it matches. Otherwise it is a new image, with its path as its key.
        """
        synset = fetch_synset(request, pk, Role.ADMIN)
        if not request.content_type.startswith("multipart/"):
            return accepted(additions.add_addresses(synset, _addresses(request), user=user_of(request)))
        on_clash = valid_upload(request, PicturesSerializer)["on_clash"]
        with one_upload(request.FILES) as file:
            source = additions.add_pictures(synset, file, user=user_of(request), on_clash=on_clash)
        return Response({"job": source.job_id, "import": source.pk}, status=202)

    @extend_schema(parameters=[RemovalQuery], responses={202: Accepted})
    def delete(self, request: Request, pk: int) -> Response:
        """Take images out of the synset for good, with their votes and expert labels in it. Releases keep theirs."""
        synset = fetch_synset(request, pk, Role.ADMIN)
        keys = valid(RemovalQuery, request.query_params)["image"]
        ids = Image.ids_in(synset.image_set_id, keys)
        for key, row in zip(keys, synset.current.image_rows([ids.get(key, 0) for key in keys]), strict=True):
            if row < 0:
                raise InputError(f"The image {quoted(key)} is not in this synset.")
        return accepted(deletion.start_images(synset, list(ids.values()), user=user_of(request)))


class Metadata(APIView):
    @extend_schema(parameters=[MetadataFilter], responses={(200, "text/csv"): OpenApiTypes.STR})
    def get(self, request: Request, pk: int) -> HttpResponseBase:
        """A row for each image: its key, its final label and its metadata."""
        synset, query = fetch_synset(request, pk), valid(MetadataFilter, request.query_params)
        rows = metadata.rows_with(synset, synset.current.rows(), query.get("column"), query["value"])
        names, final = metadata.names_in(synset), FinalLabels(synset)

        def chunks() -> Iterator[Iterable[list[Any]]]:
            for some, found in metadata.in_chunks(synset, rows, names):
                labels = final.take(some).columns()
                cells = zip(labels["image"], labels["label"], *map(found.get, names), strict=True)
                yield map(escape_row, cells)

        header = ["image", "final_label" if "label" in names else "label", *names]
        return download(csv_chunks(header, chunks()), f"{synset.name[:60]} metadata", "csv")


def _addresses(request: Request) -> dict[str, str]:
    items = valid(
        AddressSerializer, request.data, many=True, allow_empty=False, max_length=additions.ADDRESSES_AT_ONCE
    )
    addresses: dict[str, str] = {}
    for number, item in enumerate(items, start=1):
        url = item.get("url") or ""
        if addresses.setdefault(item["image"], url) != url:
            raise InputError(
                f"Item {number}: the image {quoted(item['image'])} was already given another address."
            )
    return addresses


class PictureFile(APIView):
    @extend_schema(responses={(200, "image/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, pk: int) -> FileResponse:
        """A stored picture. Key images and audits' samples give this address as `url`."""
        return views.picture(request, pk, "file")

    @extend_schema(responses={202: Accepted})
    def delete(self, request: Request, pk: int) -> Response:
        """Delete a stored picture. Its image stays if it has votes. Releases keep theirs."""
        picture = fetch(request, Picture.objects.select_related("project"), pk, Role.ADMIN)
        return accepted(deletion.start_pictures(picture.project, [picture.pk], user=user_of(request)))
