from crowdweb.core.jobs.runner import handler
from crowdweb.synsets.editing import deleting, removing

handler(deleting.KIND)(deleting.remove)
handler(removing.SYNSET)(removing.delete_synset)
handler(removing.IMAGES)(removing.remove_images)
handler(removing.PICTURES)(removing.delete_pictures)
