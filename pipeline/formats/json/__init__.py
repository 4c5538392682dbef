"""JSON and its kin: documents, lines and msgpack, and the standards that are written in them."""
