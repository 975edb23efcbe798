"""All of the board's SQL, the same on SQLite and PostgreSQL.

Writers take turns (see `Database.writing`), so each function here that checks and then writes is atomic.
"""
