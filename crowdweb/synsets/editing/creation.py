"""Making a synset by hand, before any vote."""

from collections.abc import Container, Sequence

from django.db import transaction

from aggregation import InputError
from aggregation.choices import fold
from aggregation.readers import quoted
from aggregation.tags import means_none
from crowdweb.accounts.models import User
from crowdweb.accounts.projects.models import Project
from crowdweb.core.jobs.models import Job
from crowdweb.runs.refreshing import changes
from crowdweb.synsets import bulk
from crowdweb.synsets.models import Synset
from crowdweb.synsets.tags import answers
from crowdweb.votes import choices, counting

NAME_SIZE, DEFINITION_SIZE = 500, 10_000


@transaction.atomic
def create(
    project: Project,
    name: str,
    definition: str,
    offered: Sequence[choices.Edit],
    *,
    user: User | None,
    has_tags: bool = False,
) -> Synset:
    """An empty synset that shows at once. Votes that name it, in a file or otherwise, go to it.

    With `has_tags`, what is `offered` are its tags.
    """
    if len(offered) < 2:
        raise InputError(f"Give at least two {'tags' if has_tags else 'choices'}.")
    project.lock()
    # The key may belong to a hidden synset: one whose import was undone, or that pictures already wait for.
    ids = Synset.ensure(project.pk, [name], image_set_id=lambda _: project.image_sets.create().pk).ids
    synset = Synset.objects.get(pk=ids[name])
    synset.check_no_tag()
    synset.lock()
    check_name(project, name)
    synset.name, synset.definition, synset.declared = name, definition, True
    synset.save(update_fields=["name", "definition", "declared"])
    answers.set_has_tags(synset, has_tags)
    if has_tags:
        _add_tags(synset, offered)
    else:
        synset.choices.update(declared=False, ignored=False, merged_into=None, position=None)
        known = {choice.answer: choice.pk for choice in choices.listed(synset)}
        choices.edit(synset, [edit | {"id": known.get(fold(edit["name"]))} for edit in offered], user=user)
    counting.count_now(synset)
    return synset


@transaction.atomic
def extend(question: Synset, offered: Sequence[choices.Edit], *, user: User | None) -> Job:
    """Add tags to a question. Gives the job after which they show."""
    if not offered:
        raise InputError("Give a tag's name.")
    _add_tags(question, offered)
    return changes.recount(question, user=user)


def _add_tags(question: Synset, offered: Sequence[choices.Edit]) -> None:
    question.lock()
    taken = set(answers.Tags(question).places)
    for name in (edit["name"] for edit in offered):
        _check_tag(name, taken)
        taken.add(fold(name))
    answers.add(question, [edit["name"] for edit in offered])
    every = answers.Tags(question, question.tags.all())
    defined = {every.synsets[every.places[fold(e["name"])]].pk: e.get("definition", "") for e in offered}
    bulk.update(Synset, "definition", defined)
    question.tags.filter(pk__in=bulk.among(defined)).update(declared=True)


def _check_tag(name: str, taken: Container[str]) -> None:
    if means_none(name):
        raise InputError(f"{quoted(name)} is no tag. “None of these” is always offered.")
    if fold(name) in taken:
        raise InputError(f"{quoted(name)} is already a tag's name, or what answers call one.")


def check_name(project: Project, name: str, renamed: Synset | None = None) -> None:
    """Votes find their synset by its key or its name, so no other may have either."""
    if renamed and (question := renamed.question):
        _check_tag(name, answers.Tags(question, question.tags.visible().exclude(pk=renamed.pk)).places)
        return
    others = project.synsets.visible().asked().exclude(pk=renamed.pk if renamed else 0)
    if others.filter(name=name).exists():
        raise InputError(f"This project already has a synset called {quoted(name)}.")
    if other := others.filter(key=name).first():
        raise InputError(f"{quoted(name)} is what files call the synset {quoted(other)}. Pick another name.")
