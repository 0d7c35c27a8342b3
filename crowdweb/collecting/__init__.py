"""Links, tasks and checks: votes from Crowdweb's own workers."""
