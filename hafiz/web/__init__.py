"""The page at /chat. static/ is what the browser runs; the modules here are its SDK client."""
