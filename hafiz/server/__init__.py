"""The two local servers, `langgraph dev` and `hafiz serve`, and our patches to their runtime.

Both:
    startup, env_file       reasons not to start
    local                   who may call; it applies the patches that both need
    results                 delivering all that a short run has sent
    disk, intent, reserve   a full disk
`langgraph dev`:
    pickles                 saving its data
`hafiz serve`:
    launch, ports, app      starting it
    saver, store, files     SQLite
    rows, runtime           threads, runs and the queue
    expiry, history         TTLs, and what must be kept when old checkpoints go
    shortcuts, messages     speed
"""
