from crowdweb.core.jobs.runner import handler
from crowdweb.votes import choices, exclusions, sources

handler(exclusions.KIND)(exclusions.run)
handler(sources.WITHDRAW)(sources.run_withdrawal)
handler(choices.KIND)(choices.run_queued)
