"""Answers from the team's documents: the assistant's tools, and the `rag` and `ingest` graphs."""
