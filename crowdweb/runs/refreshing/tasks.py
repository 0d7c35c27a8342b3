from crowdweb.core.jobs.runner import handler
from crowdweb.runs.refreshing import steps
from crowdweb.votes import changes

handler(changes.REFRESH)(steps.refresh)
