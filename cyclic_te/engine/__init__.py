"""Row blocks and the compiled passes over them. Everything above sees only sums."""
