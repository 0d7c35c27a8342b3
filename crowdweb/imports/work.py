from dataclasses import dataclass, field

from crowdweb.core.jobs.runner import JobContext
from crowdweb.imports.files import Files
from crowdweb.imports.models import Import
from crowdweb.imports.report import Report
from crowdweb.votes.counting import Count


@dataclass
class Work:
    """What the steps of an import's job share. Each prepares its part out of sight, for one transaction to show."""

    context: JobContext
    source: Import
    files: Files
    report: Report
    #: Of the synsets that its votes go to.
    counts: list[Count] = field(default_factory=list)
