"""From a user's frame to arrays: tables, time and bins."""
