"""The assistant's memory: three writers and two graphs, on the `hafiz_memory` library."""
