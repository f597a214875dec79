"""Answers from the team's documents: the `ingest` and `rag` graphs and the assistant's tool."""
