"""The `rag` graph's nodes. Each takes the parts that wait for it one stage further."""
