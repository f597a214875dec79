"""Long-term memory. Start with its three writers: semantic.py, episodic.py and procedural.py."""
