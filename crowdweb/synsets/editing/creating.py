"""Making a synset by hand, before any vote."""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import Q

from aggregation import InputError
from aggregation.choices import fold
from aggregation.readers.contract import quoted
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.synsets.models import Synset
from crowdweb.votes import choices, counting, sources

NAME_SIZE, DEFINITION_SIZE = 500, 10_000


@transaction.atomic
def create(
    project: Project, name: str, definition: str, offered: Sequence[choices.Edit], *, user: User | None
) -> Synset:
    """An empty synset that shows at once. Votes that name it, in a file or otherwise, go to it."""
    if len(offered) < 2:
        raise InputError("Give at least two choices.")
    sources.lock_project(project.pk)
    # The key may belong to a hidden synset: one whose import was undone, or that pictures already wait for.
    ids = Synset.ensure(project.pk, [name], image_set_id=lambda _: project.image_sets.create().pk).ids
    synset = Synset.objects.get(pk=ids[name])
    synset.lock()
    check_name(project, name)
    synset.name, synset.definition, synset.declared = name, definition, True
    synset.save(update_fields=["name", "definition", "declared"])
    synset.choices.update(declared=False, ignored=False, merged_into=None, position=None)
    known = {choice.answer: choice.pk for choice in choices.listed(synset)}
    choices.edit(synset, [edit | {"id": known.get(fold(edit["name"]))} for edit in offered], user=user)
    counting.count_now(synset)
    return synset


def check_name(project: Project, name: str, renamed: Synset | None = None) -> None:
    """Votes find their synset by its key or its name, so no other may have either."""
    others = project.synsets.visible().exclude(pk=renamed.pk if renamed else 0)
    if other := others.filter(Q(name=name) | Q(key=name)).first():
        if other.name == name:
            raise InputError(f"This project already has a synset called {quoted(name)}.")
        raise InputError(
            f"{quoted(name)} is what files call the synset {quoted(other.name)}. Pick another name."
        )
