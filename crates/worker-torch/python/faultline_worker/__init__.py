"""The torch worker. It reports facts, and never judges them."""
