from crowdweb.jobs.runner import handler
from crowdweb.refreshing import steps
from crowdweb.votes import changes

handler(changes.REFRESH)(steps.refresh)
