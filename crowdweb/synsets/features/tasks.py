from crowdweb.core.jobs.runner import handler
from crowdweb.synsets.features import coverage, embedding, uploading

handler(coverage.EMBED)(embedding.run_part)
handler(coverage.PUBLISH)(coverage.update)
handler(uploading.STORE)(uploading.store)
