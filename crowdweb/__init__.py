"""The web application. Of its Python, only `crowdweb.client` is public."""
