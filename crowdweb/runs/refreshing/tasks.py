from crowdweb.core.jobs.runner import handler
from crowdweb.runs.refreshing import changes, on_demand, steps

handler(changes.REFRESH)(steps.refresh)
handler(on_demand.KIND)(on_demand.queue_stale)
