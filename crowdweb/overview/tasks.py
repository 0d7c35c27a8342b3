from crowdweb.jobs.models import Queue
from crowdweb.jobs.runner import JobContext, handler
from crowdweb.overview import deleting, listing, refreshing, removing
from crowdweb.runs import starting


@handler(refreshing.KIND)
def queue_stale(context: JobContext) -> None:
    group = context.job.groups.get()
    for synset in listing.synsets_of(context.job.project, state="stale", order="name"):
        with context.atomic():
            group.parts.add(starting.refresh(synset, user=context.job.created_by, queue=Queue.BULK).job)


handler(deleting.KIND)(deleting.remove)
handler(removing.SYNSET)(removing.delete_synset)
handler(removing.IMAGES)(removing.remove_images)
handler(removing.PICTURES)(removing.delete_pictures)
