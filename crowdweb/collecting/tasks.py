from crowdweb.collecting import erasing, planning
from crowdweb.core.jobs.runner import handler
from crowdweb.runs.tasks import after_run

handler(planning.KIND)(planning.plan_due)
handler(erasing.KIND)(erasing.rewrite_snapshots)
after_run.append(planning.after_run)
