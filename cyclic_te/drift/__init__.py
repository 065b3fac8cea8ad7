"""`basis="auto"` for both models: what drifts, and how far the drift carries on."""
