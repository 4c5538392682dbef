"""Series as pictures and pages."""
