from django.db import models

from crowdweb.synsets.models.keyed import Keyed


class Worker(Keyed):
    """A person in the crowd, or a model whose answers came as votes."""

    is_model = models.BooleanField(default=False, db_default=False)
