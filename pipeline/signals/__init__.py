"""The edge's work: serialising samples, describing them, cutting them into chunks, and planning for them."""
