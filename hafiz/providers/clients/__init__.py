"""langchain's chat models, corrected where they drop something that we need.

Each module imports its provider's package, so `connect` loads it only when it is used.
"""
