"""Keyword search and reranking, shared by memory and documents."""
