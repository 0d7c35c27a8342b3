from crowdweb.imports import choices, cleanup, importing, undoing
from crowdweb.jobs.runner import handler

handler("import")(importing.run)
handler("undo-import")(undoing.run)
handler("choices")(choices.run)
handler("clean-up")(cleanup.clear)
