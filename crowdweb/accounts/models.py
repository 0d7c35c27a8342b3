import hashlib

from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """A superuser manages accounts and is an admin of every project."""

    #: Part of what a link to set the password is signed over, so raising it ends all earlier links.
    link_number = models.PositiveIntegerField(default=0, db_default=0)
    #: The account was made by an annotator's invitation.
    invited_to_vote = models.BooleanField(default=False, db_default=False)


class Token(models.Model):
    """An API token. Only its hash is stored."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


def digest(secret: str) -> str:
    # Secrets are long and random, so a fast hash is enough.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
