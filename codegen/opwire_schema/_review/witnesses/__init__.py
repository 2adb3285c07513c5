"""Small files that prove a break."""
