from crowdweb.features import coverage
from crowdweb.jobs.runner import handler
from crowdweb.likeness import mapping

handler(coverage.MAP)(mapping.update)
