"""The side of a collection that its link opens: sessions, tasks and answers."""
