from crowdweb.jobs.runner import JobContext
from crowdweb.votes.ledger import visible  # noqa: F401

delete_all = JobContext.delete_all
