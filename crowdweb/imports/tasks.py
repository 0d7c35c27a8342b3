from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.runner import handler
from crowdweb.imports import additions, cleanup, feed, import_job, undo_job

handler("import")(import_job.run)
handler("undo-import")(undo_job.run)
handler(additions.KIND)(additions.link_and_count)
handler("clean-up")(cleanup.clear)
handler(feed.LINK)(feed.link_pictures)
queueing.before_end[feed.KIND] = feed.complete_reports
