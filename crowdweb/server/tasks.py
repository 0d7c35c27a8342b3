from crowdweb.jobs.runner import Work, handler
from crowdweb.server import pruning


@handler(pruning.KIND)
def prune(work: Work) -> None:
    pruning.prune(work)
