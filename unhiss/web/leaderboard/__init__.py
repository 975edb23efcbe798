"""The Leaderboard tab. Submitters choose the names in it, so they appear only as text."""
