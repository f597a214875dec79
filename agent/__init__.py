"""What runs in the graphs: nodes, reducers and memory writers."""

import compat  # noqa: F401  (keeps the names of earlier releases importable)
