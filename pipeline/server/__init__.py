"""The HTTP interface and the workbench. Routes call the verbs of `api`, and hold no rule."""

PORT = 8400
