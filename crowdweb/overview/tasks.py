from crowdweb.jobs.models import Queue
from crowdweb.jobs.runner import JobContext, handler
from crowdweb.overview import deleting, listing, refreshing
from crowdweb.runs import starting


@handler(refreshing.KIND)
def queue_stale(context: JobContext) -> None:
    group = context.job.groups.get()
    for synset in listing.synsets_of(context.job.project, state="stale", order="name"):
        with context.atomic():
            group.parts.add(starting.refresh(synset, user=context.job.created_by, queue=Queue.BULK).job)


@handler(deleting.KIND)
def delete_project(context: JobContext) -> None:
    deleting.remove(context)
