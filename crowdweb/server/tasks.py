from crowdweb.core.jobs.runner import JobContext, handler
from crowdweb.server import pruning


@handler(pruning.KIND)
def prune(context: JobContext) -> None:
    pruning.prune(context)
