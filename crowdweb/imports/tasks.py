from crowdweb.imports import adding, cleanup, feeding, importing, undoing
from crowdweb.jobs import queueing
from crowdweb.jobs.runner import handler

handler("import")(importing.run)
handler("undo-import")(undoing.run)
handler(adding.KIND)(adding.link_and_count)
handler("clean-up")(cleanup.clear)
handler(feeding.LINK)(feeding.link_pictures)
queueing.before_end[feeding.KIND] = feeding.complete_reports
