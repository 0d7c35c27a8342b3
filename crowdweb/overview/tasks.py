from crowdweb.jobs.models import Queue
from crowdweb.jobs.runner import Work, handler
from crowdweb.overview import listing
from crowdweb.runs import starting


@handler("run-stale")
def queue_stale(work: Work) -> None:
    group = work.job.groups.get()
    for synset in listing.synsets_of(work.job.project, state="stale", order="name"):
        with work.atomic():
            group.parts.add(starting.refresh(synset, user=work.job.created_by, queue=Queue.BULK).job)
