"""Measure a running server on the user's own documents and conversations."""
