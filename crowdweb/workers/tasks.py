from crowdweb.jobs.runner import handler
from crowdweb.workers import previews

handler(previews.KIND)(previews.preview)
