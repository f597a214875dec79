"""Who is calling (tokens, blocking), what they may touch (rules), and how much (sizes, limits)."""
