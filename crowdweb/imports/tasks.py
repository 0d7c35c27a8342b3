from crowdweb.core.jobs import queueing
from crowdweb.core.jobs.runner import handler
from crowdweb.imports import adding, cleanup, feeding, importing, undoing

handler("import")(importing.run)
handler("undo-import")(undoing.run)
handler(adding.KIND)(adding.link_and_count)
handler("clean-up")(cleanup.clear)
handler(feeding.LINK)(feeding.link_pictures)
queueing.before_end[feeding.KIND] = feeding.complete_reports
