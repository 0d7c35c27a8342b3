from crowdweb.jobs.runner import handler
from crowdweb.votes import exclusions, sources

handler(exclusions.KIND)(exclusions.run)
handler(sources.WITHDRAW)(sources.run_withdrawal)
