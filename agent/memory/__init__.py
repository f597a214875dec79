"""Long-term memory: facts, episodes and rules, each user's in a namespace of their own."""
