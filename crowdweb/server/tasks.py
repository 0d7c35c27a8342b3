from crowdweb.core.jobs.runner import handler
from crowdweb.server import pruning

handler(pruning.KIND)(pruning.prune)
