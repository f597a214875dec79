"""Plumbing for a thread's messages: storing them, reading their files, and repairing them."""
