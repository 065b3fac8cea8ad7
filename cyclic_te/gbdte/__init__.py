"""GBDTE: boosted trees whose leaves hold weights on a basis."""
