"""Answers from the team's documents: the assistant's tools, and the `rag` and `ingest` graphs.

Storing     ingest.py is the graph, indexing.py its writes, and collection.py the layout
Finding     retrieval.py, over keywords.py; index.py and snapshots.py keep each process up to date
Assistant   middleware.py and tools.py; reply.py checks a reply, and history.py the earlier turns
`rag`       graph.py routes between nodes.py; judging.py asks the model what prompts.py says
Both        evidence.py for citations, review.py for a person's check, access.py for permissions
"""
