import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from tests.board.helpers import add_entry, audio_zip, claim, made_up_result
from unhiss.board.records import SHIPPED
from unhiss.board.service import Board, open_board
from unhiss.board.settings import Limits
from unhiss.board.store import jobs, schema, uploads
from unhiss.board.store.database import Database
from unhiss.cli import main
from unhiss.errors import UnhissError


def kept_uploads(board):
    with board.database.reading() as connection:
        return uploads.kept(connection)


def test_the_migrations_make_the_schema(each_database, board):
    with board.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_database_of_the_first_release_opens_and_one_of_a_later_is_refused(suite, tmp_path):
    path = tmp_path / "old.sqlite"
    with closing(sqlite3.connect(path)) as old:
        old.executescript(Path(__file__).with_name("format1.sql").read_text())
    with closing(Database.at(path)) as database:
        board = Board(database, Limits())
        (standing,) = board.standings(board.ranking("folder-first").id)
        assert (standing.entry.name, round(standing.entry.summary["mean"]["stoi"], 1)) == ("First", 0.9)
        assert board.id_for("first token") == standing.entry.id
    with closing(sqlite3.connect(path)) as old:
        old.executescript("UPDATE alembic_version SET version_num = 'later'")
    with pytest.raises(UnhissError, match="newer unhiss"):
        Database.at(path)


def test_a_database_that_cannot_be_used_is_named_without_its_password(wipe, tmp_path, monkeypatch, capsys):
    (tmp_path / "notes.txt").write_text("not a database" * 20)
    for url, reason in [
        (f"postgres://me:hunter2@/board?host={tmp_path}", "cannot be used"),
        (f"sqlite:///{tmp_path}/notes.txt", "not a database"),
        ("hunter2", "UNHISS_DATABASE_URL must be"),
    ]:
        monkeypatch.setenv("UNHISS_DATABASE_URL", url)
        assert main(["board"]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert reason in line and "hunter2" not in line


def test_boards_that_start_together_enter_the_shipped_results_once(each_database):
    def start(_):
        with open_board() as board:
            return [(entry.id, entry.ranking, entry.account) for entry in board.entries()]

    with ThreadPoolExecutor(3) as threads:
        first, *others = map(sorted, threads.map(start, range(3)))
    assert others == [first, first] and len(set(first)) == len(first) >= 8
    assert {account for *_, account in first} == {SHIPPED}


def test_workers_that_start_together_never_share_a_job(each_database, board):
    ids = [add_entry(board, f"entry {index}") for index in range(12)]
    with ThreadPoolExecutor(6) as threads:
        claimed = [job.entry.id for job in threads.map(lambda _: claim(board), range(18)) if job]
    assert sorted(claimed) == sorted(ids)


def test_a_worker_that_lost_its_lease_changes_nothing(each_database, board):
    id, ranking = add_entry(board, "slow"), board.rankings()[0]
    stale = claim(board, lease_seconds=-1)
    fresh = claim(board)
    assert claim(board) is None
    assert not jobs.heartbeat(board.database, stale, 0.9, 60)
    assert not jobs.fail(board.database, stale, "late")
    assert not jobs.finish(board.database, stale, made_up_result(ranking, scores=1))
    assert jobs.heartbeat(board.database, fresh, 0.5, 60)
    assert "50% done" in board.progress(id)[0]
    assert jobs.finish(board.database, fresh, made_up_result(ranking, scores=0))
    assert not jobs.finish(board.database, fresh, made_up_result(ranking, scores=1))
    assert board.entries(id=id)[0].summary["mean"]["pesq"] == 2


def test_a_job_that_keeps_killing_workers_ends_with_a_reason(each_database, board):
    id = add_entry(board, "poison")
    jobs.release(board.database, claim(board))
    assert [claim(board, lease_seconds=-1).entry.attempts for _ in range(3)] == [1, 2, 3]
    assert claim(board) is None
    assert "failed: its worker died (tried 3 times)" in board.progress(id)[0]
    assert board.standings(board.rankings()[0].id) == []


def test_an_upload_travels_whole_and_goes_with_its_last_job(each_database, board, tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "PART_BYTES", 1000)
    (tmp_path / "sent").write_bytes(content := bytes(range(256)) * 10)
    id = add_entry(board, "parts", upload=tmp_path / "sent")
    (tmp_path / "sent").unlink()
    jobs.save_upload(board.database, job := claim(board), tmp_path / "got")
    assert (tmp_path / "got").read_bytes() == content and kept_uploads(board) == {id}
    jobs.fail(board.database, job, "enough")
    assert kept_uploads(board) == set()


def test_only_the_token_withdraws_an_entry_even_in_mid_job(each_database, board, suite):
    first, second = (board.submit(audio_zip(suite, share), "trial") for share in (0.3, 0.4))
    assert "number 2 in the queue" in board.progress(second.id)[0]
    for wrong in ("", first.id, first.token[:-1]):
        with pytest.raises(UnhissError, match="no entry has that token"):
            board.id_for(wrong)
    job = claim(board)
    assert main(["submit", "--withdraw", first.token]) == 0
    assert not jobs.finish(board.database, job, made_up_result(board.rankings()[0]))
    assert board.entries(id=first.id) == [] and kept_uploads(board) == {second.id}
    assert "number 1 in the queue" in board.progress(second.id)[0]
    assert main(["board", "--remove", second.id]) == 0
    assert main(["board", "--remove", second.id]) == 1


def test_the_same_audio_sent_at_once_makes_one_entry(each_database, board, suite):
    def send(_):
        try:
            return board.submit(audio_zip(suite), "twin").id
        except UnhissError as error:
            return str(error)

    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(send, range(4)))
    assert answers.count("this audio is already on the board, as “twin”") == 3
    jobs.fail(board.database, claim(board), "bad luck")
    assert board.entries(id=send(0)), "a failed entry may be sent again"


def test_a_flood_is_refused_past_each_limit(each_database, board, suite):
    board.limits = Limits(daily_submissions=2, queue_length=2)
    for share in (0.1, 0.2):
        board.remove(board.submit(audio_zip(suite, share), "withdrawn", account="hub:eager").id)
    with pytest.raises(UnhissError, match="limit of 2 submissions in 24 hours"):
        board.submit(audio_zip(suite), "third", account="hub:eager")
    for share in (0.1, 0.2):
        board.submit(audio_zip(suite, share), "another's", account="hub:patient")
    with pytest.raises(UnhissError, match="queue is full, with 2"):
        board.submit(audio_zip(suite), "operator's")
    board.limits = replace(Limits(), queue_mb=0.25)
    with pytest.raises(UnhissError, match=r"holds 0\.25 MB"):
        board.submit(audio_zip(suite), "operator's")


@pytest.mark.parametrize("text", ["0", "many", "nan", "1.5"])
def test_a_wrong_limit_is_named(text, monkeypatch):
    monkeypatch.setenv("UNHISS_QUEUE_LENGTH", text)
    with pytest.raises(UnhissError, match="UNHISS_QUEUE_LENGTH must be a whole number"):
        Limits.configured()
