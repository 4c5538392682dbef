"""The files of Campbell Scientific's loggers that are no text."""
