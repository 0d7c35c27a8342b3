from crowdweb.jobs.runner import handler
from crowdweb.workers import exclusions, previews

handler(exclusions.PREVIEW)(previews.preview)
