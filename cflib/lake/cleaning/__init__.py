"""From the user's columns to fixed ones: events, ratings and lists of ids."""
