from crowdweb.core.jobs.runner import JobContext, handler
from crowdweb.releases import comparing, deleting, freezing
from crowdweb.releases.models import Comparison, Release


@handler("release")
def freeze(context: JobContext) -> None:
    freezing.freeze(context, Release.objects.get(pk=context.job.arguments["release"]))


@handler("compare-releases")
def compare(context: JobContext) -> None:
    comparing.compare(context, Comparison.objects.get(pk=context.job.arguments["comparison"]))


handler(deleting.KIND)(deleting.delete)
