"""Images, which votes are about, and the picture files that show them."""

import re

from django.db import models
from django.urls import reverse

from crowdweb.projects.models import Project
from crowdweb.synsets.models.keyed import Keyed

_WEB_ADDRESS = re.compile(r"https?://[^\s/]", re.IGNORECASE)


class Picture(models.Model):
    """An uploaded picture file. It waits here until an image's key matches its path."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="pictures")
    #: As the user named it. The stored files' names are the server's own.
    path = models.TextField()
    sha256 = models.CharField(max_length=64)
    file = models.FileField(max_length=200)
    thumbnail = models.FileField(max_length=200)
    width = models.PositiveIntegerField()
    height = models.PositiveIntegerField()

    def __str__(self) -> str:
        return self.path


class Image(Keyed):
    #: Where the export said the picture is, when the key itself does not.
    location = models.TextField(blank=True)
    picture = models.ForeignKey(Picture, models.SET_NULL, null=True, related_name="images")

    @property
    def remote_url(self) -> str:
        """For the browser alone to load, and only by http(s)."""
        return next((text for text in (self.location, self.key) if _WEB_ADDRESS.match(text)), "")

    @property
    def src(self) -> str:
        return reverse("picture", args=[self.picture_id]) if self.picture_id else self.remote_url

    @property
    def thumbnail_src(self) -> str:
        return reverse("thumbnail", args=[self.picture_id]) if self.picture_id else self.remote_url

    @property
    def short_key(self) -> str:
        """A path's telling end, for captions."""
        return "/".join(self.key.split("/")[-2:]) if self.remote_url == self.key else self.key
