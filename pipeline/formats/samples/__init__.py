"""The formats in which the edge writes samples, and reads them back exactly."""
