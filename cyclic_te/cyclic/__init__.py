"""The factor model: terms, their solves, the cycle, interactions and estimators."""
