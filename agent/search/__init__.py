"""Keyword search, fusion and reranking, shared by memory and documents."""
