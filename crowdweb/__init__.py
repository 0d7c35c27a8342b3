"""The web application. Nothing in this package is a public Python interface."""
