from crowdweb.core.jobs.runner import handler
from crowdweb.synsets.features import coverage, embedding, uploading, words

handler(coverage.EMBED)(embedding.run_part)
handler(coverage.PUBLISH)(coverage.update)
handler(uploading.STORE)(uploading.store)
handler(words.SEARCH)(words.search)
