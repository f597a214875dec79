"""The client side: command line, file readers and evaluation."""

import compat  # noqa: F401  (keeps the names of earlier releases importable)
