"""What langgraph.json points at (embeddings, authentication, a saver), and shared settings."""
