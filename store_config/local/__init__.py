"""The back end of `hafiz serve`: `langgraph dev` with everything it knows kept in SQLite."""
