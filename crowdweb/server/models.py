from django.db import models


class Unused(models.Model):
    """Arrays that nothing refers to any more. They stay a while, for downloads that are still reading them."""

    #: No foreign key, so that the mark never keeps anybody from deleting them.
    arrays_id = models.BigIntegerField(primary_key=True)
    since = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"arrays {self.arrays_id}"
