"""Plan and run graphs of generated ops on GGUF weights."""
