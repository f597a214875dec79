"""The two local servers. Every patch of the platform's internals is here.

Both:           startup and env_file (checks), local (who may call), disk and intent (a full disk)
langgraph dev:  pickles (saving its data)
hafiz serve:    launch, app; saver, store and files (SQLite); rows, runtime, expiry, shortcuts,
                reserve
"""
