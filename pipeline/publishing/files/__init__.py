"""The file tools: ingest, split, filter and gold. They need no project."""
