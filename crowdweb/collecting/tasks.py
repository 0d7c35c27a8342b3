from crowdweb.collecting import erasing, planning
from crowdweb.core.jobs.runner import handler
from crowdweb.runs.refreshing import plans

handler(plans.KIND)(planning.plan_due)
handler(erasing.KIND)(erasing.rewrite_snapshots)
