"""Which of a plan's candidates are new to a worker, and taking their tickets."""

from typing import Any

from django.db.models import Exists, OuterRef, QuerySet

from crowdweb.collecting.briefings import Question
from crowdweb.collecting.models import Candidate, CollectionSynset, Purpose
from crowdweb.collecting.workers.models import Participant, Task, TaskState
from crowdweb.core import sql
from crowdweb.synsets.models import Choice
from crowdweb.votes.models import Exclusion, Vote, VoteSource

#: Added to a candidate's place with each lease, so that every image gets one before any gets two.
ROUND = 1_000_000
# The candidates that are new to a worker, as in `new_to`. Each test is a subquery of one row, so that PostgreSQL
# looks it up by index whatever its statistics say. With `<>` it expects to reach the limit soon; with `IS NULL` it
# expects a long scan, and spends 80 ms on compiling the statement.
_UNSEEN = f"""
    FROM {Candidate._meta.db_table} c WHERE c.part_id = %s AND c.purpose = %s
    AND 1 <> COALESCE((SELECT 1 FROM {Task._meta.db_table} t WHERE t.participant_id = %s AND t.part_id = c.part_id
        AND t.image_id = c.image_id AND t.state <> '{TaskState.RETURNED}'), 0)
    AND 1 <> COALESCE((SELECT 1 FROM {Vote._meta.db_table} v
        WHERE v.synset_id = %s AND v.image_id = c.image_id AND v.worker_id = %s
        AND (SELECT state FROM {VoteSource._meta.db_table} WHERE id = v.source_id) = '{VoteSource.State.LIVE}'
        AND NOT (SELECT ignored FROM {Choice._meta.db_table} WHERE id = v.choice_id) LIMIT 1), 0)
    AND NOT EXISTS (SELECT 1 FROM {Exclusion._meta.db_table} WHERE synset_id = %s AND worker_id = %s)"""


def take(
    participant: Participant, question: Question, purpose: Purpose, count: int, condition: str
) -> list[int]:
    """Take a ticket of each of the first candidates that nobody else is taking just now. Gives their images."""
    taken = sql.rows(
        f"WITH chosen AS MATERIALIZED (SELECT c.id {_UNSEEN} AND c.room > 0 {condition} "
        f"ORDER BY c.place LIMIT %s {sql.for_update(skip_locked=True)}) "
        f"UPDATE {Candidate._meta.db_table} SET room = room - 1, voted = TRUE, "
        f"place = (place + {ROUND}) %% {1000 * ROUND} WHERE id IN (SELECT id FROM chosen) RETURNING image_id",
        [*_whose(participant, question, purpose), count],
    )
    return [image for (image,) in taken]


def unseen(
    participant: Participant, question: Question, purpose: Purpose, count: int
) -> list[tuple[int, int]]:
    """Expert-labelled images, each with its label."""
    first = f"SELECT c.image_id, c.expected_id {_UNSEEN} ORDER BY c.place LIMIT %s"
    return sql.rows(first, [*_whose(participant, question, purpose), count])


def _whose(participant: Participant, question: Question, purpose: Purpose) -> list[Any]:
    return [question.part.pk, purpose.value, participant.pk, *2 * (question.synset.pk, participant.worker_id)]


def could_vote(participant: Participant) -> bool:
    """Whether an image that is still wanted is new to this worker."""
    return parts_for(participant).filter(Exists(new_to(participant))).exists()


def parts_for(participant: Participant) -> QuerySet[CollectionSynset]:
    """Those in which this worker's votes would count."""
    excluded = Exclusion.objects.filter(synset=OuterRef("synset"), worker=participant.worker_id)
    parts = CollectionSynset.objects.filter(
        collection=participant.collection_id, synset__snapshot__isnull=False
    )
    return parts.exclude(Exists(excluded))


def new_to(participant: Participant) -> QuerySet[Candidate]:
    """The outer part's wanted images that a worker has neither met here nor voted on anywhere."""
    met = Task.objects.filter(participant=participant, part=OuterRef("part"), image=OuterRef("image"))
    voted = Vote.objects.filter(
        synset=OuterRef(OuterRef("synset")),
        image=OuterRef("image"),
        worker=participant.worker_id,
        source__state=VoteSource.State.LIVE,
        choice__ignored=False,
    )
    wanted = Candidate.objects.filter(part=OuterRef("pk"), purpose=Purpose.VOTE)
    return wanted.filter(~Exists(met.exclude(state=TaskState.RETURNED)), ~Exists(voted))
