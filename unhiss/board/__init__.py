"""The leaderboard: submissions, their queue and worker, rankings and backups."""
