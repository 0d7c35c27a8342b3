from crowdweb.core.jobs.runner import handler
from crowdweb.review.workers import previews

handler(previews.KIND)(previews.preview)
