"""Self-hosting: the same graphs on Aegra, PostgreSQL and Redis. See docs/deployment.md."""
