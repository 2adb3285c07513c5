"""The lock, which keeps the meaning of every tag and slot that was ever given out."""
