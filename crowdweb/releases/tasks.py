from crowdweb.jobs.runner import Work, handler
from crowdweb.releases import comparing, deleting, freezing
from crowdweb.releases.models import Comparison, Release


@handler("release")
def freeze(work: Work) -> None:
    freezing.freeze(work, Release.objects.get(pk=work.job.arguments["release"]))


@handler("compare-releases")
def compare(work: Work) -> None:
    comparing.compare(work, Comparison.objects.get(pk=work.job.arguments["comparison"]))


@handler(deleting.KIND)
def delete_project(work: Work) -> None:
    deleting.remove(work)
