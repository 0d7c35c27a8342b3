from aggregation import InputError
from crowdweb.core.jobs.runner import JobContext, handler
from crowdweb.releases import comparisons, lifecycle
from crowdweb.releases.datasets import plans
from crowdweb.releases.datasets.models import Dataset
from crowdweb.releases.models import Comparison, Release


@handler("release")
def freeze(context: JobContext) -> None:
    lifecycle.freeze(context, Release.objects.get(pk=context.job.arguments["release"]))


@handler("delete-release")
def delete(context: JobContext) -> None:
    lifecycle.delete(context, context.job.arguments["release"])


@handler("compare-releases")
def compare(context: JobContext) -> None:
    comparisons.compare(context, Comparison.objects.get(pk=context.job.arguments["comparison"]))


@handler("dataset")
def build(context: JobContext) -> None:
    dataset = Dataset.objects.whole().filter(pk=context.job.arguments["dataset"]).first()
    if dataset is None:
        raise InputError("Its release has been deleted.")
    if not dataset.done:  # An earlier attempt may have died just short of saying so.
        plans.build(dataset, context.progress, context.atomic)
    context.finish(dataset=dataset.pk)
