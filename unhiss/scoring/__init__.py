"""Metrics, suites and reports.

Start from `runner.evaluate` for a suite, `pool.score_isolated` for one clip in a server, and
`metrics.score_pair` for one clip in this process.
"""
