from crowdweb.features import coverage, embedding, uploading
from crowdweb.jobs.runner import handler

handler(coverage.EMBED)(embedding.run_part)
handler(coverage.PUBLISH)(coverage.update)
handler(uploading.STORE)(uploading.store)
