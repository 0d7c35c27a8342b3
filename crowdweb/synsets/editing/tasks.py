from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.runner import JobContext, handler
from crowdweb.review.overview import listing, refreshing
from crowdweb.runs import starting
from crowdweb.synsets.editing import deleting, removing


@handler(refreshing.KIND)
def queue_stale(context: JobContext) -> None:
    group = context.job.groups.get()
    stale = list(listing.synsets_of(context.job.project, state="stale", order="name"))
    for start in range(0, len(stale), starting.SHARED_RUNS):
        with context.turn():
            runs = starting.refresh_many(
                stale[start : start + starting.SHARED_RUNS], user=context.job.created_by
            )
            queueing.add_parts(group, [run.job for run in runs])


handler(deleting.KIND)(deleting.remove)
handler(removing.SYNSET)(removing.delete_synset)
handler(removing.IMAGES)(removing.remove_images)
handler(removing.PICTURES)(removing.delete_pictures)
