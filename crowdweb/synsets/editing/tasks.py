from crowdweb.core.jobs.runner import handler
from crowdweb.synsets.editing import deletion, project_deletion

handler(project_deletion.KIND)(project_deletion.remove)
handler(deletion.SYNSET)(deletion.delete_synset)
handler(deletion.IMAGES)(deletion.remove_images)
handler(deletion.PICTURES)(deletion.delete_pictures)
