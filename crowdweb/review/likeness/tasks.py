from crowdweb.core.jobs.runner import handler
from crowdweb.review.likeness import mapping
from crowdweb.synsets.features import coverage

handler(coverage.MAP)(mapping.update)
