from crowdweb.collecting import participants, planner
from crowdweb.core.jobs.runner import handler
from crowdweb.runs.refreshing import plans

handler(plans.KIND)(planner.plan_due)
handler(participants.ERASE)(participants.rewrite_snapshots)
