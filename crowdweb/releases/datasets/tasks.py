from aggregation import InputError
from crowdweb.core.jobs.runner import JobContext, handler
from crowdweb.releases.datasets import plans
from crowdweb.releases.datasets.models import Dataset


@handler("dataset")
def build(context: JobContext) -> None:
    dataset = Dataset.objects.whole().filter(pk=context.job.arguments["dataset"]).first()
    if dataset is None:
        raise InputError("Its release has been deleted.")
    if not dataset.done:  # An earlier attempt may have died just short of saying so.
        plans.build(dataset, context.progress, context.atomic)
    context.finish(dataset=dataset.pk)
