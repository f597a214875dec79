"""Who is calling (tokens), and what they may touch (rules)."""
