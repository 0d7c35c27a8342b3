"""Every kind of job, and the function that does it. Queued jobs outlive an upgrade, so no kind is ever renamed."""

from crowdweb.collecting import participants, planner
from crowdweb.core.jobs import queueing, runner
from crowdweb.imports import additions, cleanup, feed, import_job, undo_job
from crowdweb.releases import comparisons, lifecycle
from crowdweb.releases.datasets import plans as datasets
from crowdweb.review.likeness import tasks as likeness
from crowdweb.review.workers import previews
from crowdweb.runs import scheduler
from crowdweb.runs import tasks as runs
from crowdweb.runs.refreshing import changes, on_demand, plans
from crowdweb.runs.refreshing import tasks as refreshing
from crowdweb.server import pruning
from crowdweb.synsets.editing import deletion, project_deletion
from crowdweb.synsets.features import coverage, embeddings, vector_files, words
from crowdweb.votes import choices, exclusions, sources

runner.handlers |= {
    "import": import_job.run,
    "undo-import": undo_job.run,
    "clean-up": cleanup.clear,
    additions.KIND: additions.link_and_count,
    feed.LINK: feed.link_pictures,
    choices.KIND: choices.run_queued,
    exclusions.KIND: exclusions.run,
    sources.WITHDRAW: sources.run_withdrawal,
    plans.KIND: planner.plan_due,
    participants.ERASE: participants.rewrite_snapshots,
    coverage.EMBED: embeddings.run_part,
    coverage.PUBLISH: coverage.update,
    coverage.MAP: likeness.update,
    vector_files.STORE: vector_files.store,
    words.SEARCH: words.search,
    scheduler.KIND: runs.aggregate,
    changes.REFRESH: refreshing.refresh,
    on_demand.KIND: refreshing.run_stale,
    previews.KIND: previews.preview,
    "release": lifecycle.freeze,
    "delete-release": lifecycle.delete,
    "compare-releases": comparisons.compare,
    "dataset": datasets.run,
    deletion.SYNSET: deletion.delete_synset,
    deletion.IMAGES: deletion.remove_images,
    deletion.PICTURES: deletion.delete_pictures,
    project_deletion.KIND: project_deletion.remove,
    pruning.KIND: pruning.prune,
}
queueing.before_end[feed.KIND] = feed.complete_reports
