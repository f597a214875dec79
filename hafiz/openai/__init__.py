"""The assistant behind OpenAI's Chat Completions API, for Open WebUI, LibreChat and the like."""
