"""A project's synsets with their state, in one query however many there are."""

from typing import Any

from django.db.models import Case, Count, Exists, F, OuterRef, Q, QuerySet, Subquery, Sum, Value, When
from django.db.models.functions import Coalesce, Lower

from crowdweb.accounts.projects.models import Project
from crowdweb.experts.labelling import keys
from crowdweb.experts.models import SampledImage
from crowdweb.runs.models import BY_DEFAULT, Run
from crowdweb.runs.refreshing import revisions
from crowdweb.synsets.models import Synset

STATES = {"to-label": "To label", "running": "Running", "stale": "Stale", "ready": "Ready"}
#: A filter for the page alone. To the API, whose list of states is closed, such a synset is ready.
NO_VOTES = "no-votes"
ORDERS: dict[str, tuple[Any, ...]] = {
    "gain": (F("gain").desc(), F("snapshot__contested_count").desc()),
    "name": (Lower("name"),),
    "images": (F("snapshot__image_count").desc(),),
    "votes": (F("snapshot__vote_count").desc(),),
    "agreement": (F("snapshot__agreement"),),
    "alpha": (F("snapshot__alpha").asc(nulls_last=True),),
}


def _open_keys() -> QuerySet[SampledImage]:
    judged = keys.closing().filter(synset=OuterRef("synset"), image=OuterRef("image"))
    return SampledImage.objects.filter(~Exists(judged), synset=OuterRef("pk"))


def with_open_keys(synsets: QuerySet[Synset]) -> QuerySet[Synset]:
    return synsets.filter(Exists(_open_keys()))


def with_state(synsets: QuerySet[Synset]) -> QuerySet[Any]:
    """Adds `open_keys`, `running`, `stale`, `state` and `gain`."""
    open_keys = _open_keys().values("synset")
    runs = Run.objects.filter(synset=OuterRef("pk"))
    overturned = runs.done().filter(BY_DEFAULT).order_by("-pk").values("disagreement_count")[:1]
    return revisions.with_stale(synsets).annotate(
        open_keys=Coalesce(Subquery(open_keys.annotate(count=Count("pk")).values("count")), 0),
        running=Exists(runs.pending()),
        # Where it matters whom one trusts, the expert's labels matter. This predicts what they change better
        # than the votes' dissent or the run's own doubt does. A labelled synset has had its minute.
        gain=Coalesce(Case(When(open_keys__gt=0, then=Subquery(overturned))), 0),
        state=Case(
            When(open_keys__gt=0, then=Value("to-label")),
            When(running=True, then=Value("running")),
            When(stale=True, then=Value("stale")),
            default=Value("ready"),
        ),
    )


def synsets_of(project: Project, search: str = "", state: str = "", order: str = "gain") -> QuerySet[Any]:
    found = with_state(project.synsets.asked().filter(snapshot__isnull=False).select_related("snapshot"))
    if search:
        tagged = Synset.objects.visible().filter(question=OuterRef("pk"), name__icontains=search)
        named = Q(name__icontains=search) | Q(wnid__iexact=search) | Q(definition__icontains=search)
        found = found.filter(named | Exists(tagged))
    if state == NO_VOTES:
        found = found.filter(snapshot__vote_count=0)
    elif state:
        # A synset that waits for its labels can be stale as well.
        found = found.filter(stale=True) if state == "stale" else found.filter(state=state)
    return found.order_by(*ORDERS[order], "pk")


def totals(project: Project) -> dict[str, int]:
    """Counted apart, since one query would work out every synset's whole state."""
    shown = project.synsets.asked().filter(snapshot__isnull=False)
    return shown.aggregate(synsets=Count("pk"), votes=Sum("snapshot__vote_count")) | {
        "to_label": with_open_keys(shown).count(),
        "stale_count": with_state(shown).filter(running=False, stale=True).values("pk").count(),
    }
