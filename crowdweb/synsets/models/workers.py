from crowdweb.synsets.models.keyed import Keyed


class Worker(Keyed):
    """A person in the crowd."""
