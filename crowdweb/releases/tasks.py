from crowdweb.core.jobs.runner import JobContext, handler
from crowdweb.releases import comparisons, deleting, lifecycle
from crowdweb.releases.models import Comparison, Release


@handler("release")
def freeze(context: JobContext) -> None:
    lifecycle.freeze(context, Release.objects.get(pk=context.job.arguments["release"]))


@handler("compare-releases")
def compare(context: JobContext) -> None:
    comparisons.compare(context, Comparison.objects.get(pk=context.job.arguments["comparison"]))


handler(deleting.KIND)(deleting.delete)
