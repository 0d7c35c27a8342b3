"""A Crowdweb server from a script or a notebook. It imports no Django.

>>> client = Client("http://127.0.0.1:8000", token)  # doctest: +SKIP
>>> project = client.create_project("Animals")  # doctest: +SKIP
>>> project.upload(frame, synset="cat")  # doctest: +SKIP
>>> project.labels()  # doctest: +SKIP
"""

from crowdweb.client.connection import ServerError
from crowdweb.client.resources import Client, Project, Synset

__all__ = ["Client", "Project", "ServerError", "Synset"]
