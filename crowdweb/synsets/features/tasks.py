from crowdweb.core.jobs.runner import handler
from crowdweb.synsets.features import coverage, embeddings, vector_files, words

handler(coverage.EMBED)(embeddings.run_part)
handler(coverage.PUBLISH)(coverage.update)
handler(vector_files.STORE)(vector_files.store)
handler(words.SEARCH)(words.search)
