import pytest

from tests.board.helpers import audio_zip, claim, made_up_result
from tests.enhancers.loopback_hub import TOKEN
from unhiss.board import backup
from unhiss.board.service import open_board
from unhiss.board.store import jobs
from unhiss.board.worker import Worker
from unhiss.errors import UnhissError


class OnDisk:
    def __init__(self, folder):
        self.folder, self.setting = folder, str(folder)

    def files(self):
        return {
            str(path.relative_to(self.folder)): path.read_bytes()
            for path in self.folder.rglob("*")
            if path.is_file()
        }

    def cut_off(self):
        self.folder.rename(self.folder.with_name("away"))
        self.folder.symlink_to("nowhere/at/all")

    def reconnect(self):
        self.folder.unlink()
        self.folder.with_name("away").rename(self.folder)


class OnHub:
    setting = "hf://datasets/lab/backup"

    def __init__(self, hub):
        self.hub = hub

    def files(self):
        return self.hub.files("lab/backup", "dataset")

    def cut_off(self):
        self.hub.down = True

    def reconnect(self):
        self.hub.down = False


@pytest.fixture(params=["folder", "hub"])
def place(request, suite, tmp_path, monkeypatch):
    found = (
        OnDisk(tmp_path / "backup") if request.param == "folder" else OnHub(request.getfixturevalue("hub"))
    )
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    monkeypatch.setenv("UNHISS_BACKUP", found.setting)
    return found


def statuses(board):
    return {entry.name: entry.status for entry in board.entries(ranking=board.rankings()[0].id)}


def everything(board):
    ranking = board.rankings()[0]
    entries = board.entries(ranking=ranking.id)
    return ranking, entries, board.results(ranking, [entry.id for entry in entries])


def test_results_tokens_and_waiting_files_survive_a_wiped_disk(each_database, place, suite, wipe):
    with open_board() as board:
        scored = board.submit(audio_zip(suite, 0.2), "scored")
        Worker(board.database, board.limits).run(once=True)
        waiting = board.submit(audio_zip(suite, 0.4), "waiting")
        before = everything(board)
    assert place.files().keys() == {"board.sqlite", f"uploads/{waiting.id}"}
    wipe()
    with open_board() as board:
        assert everything(board) == before
        Worker(board.database, board.limits).run(once=True)
        assert statuses(board) == {"scored": "done", "waiting": "done"}
        board.remove(board.id_for(scored.token))
    assert place.files().keys() == {"board.sqlite"}
    wipe()
    with open_board() as board:
        assert statuses(board) == {"waiting": "done"}


def test_a_board_that_started_without_its_backup_merges_and_never_replaces(place, suite, wipe, caplog):
    with open_board() as board:
        board.submit(audio_zip(suite, 0.2), "old")
    good = dict(place.files())
    wipe()
    place.cut_off()
    with open_board() as board:
        board.submit(audio_zip(suite, 0.2), "sent again")
        board.submit(audio_zip(suite, 0.4), "new")
    assert "not backed up" in caplog.text
    place.reconnect()
    assert place.files() == good
    with open_board():
        pass
    wipe()
    with open_board() as board:
        assert statuses(board) == {"old": "queued", "sent again": "failed", "new": "queued"}


def test_two_boards_on_one_backup_lose_nothing_and_revive_nothing(place, suite, wipe):
    with open_board() as old:
        regretted = old.submit(audio_zip(suite, 0.2), "regretted")
        backup.save(old.database, backup.configured_place())
        wipe()
        with open_board() as new:
            new.remove(regretted.id)
            new.submit(audio_zip(suite, 0.4), "to the new")
        jobs.finish(old.database, claim(old), made_up_result(old.rankings()[0]))
        old.submit(audio_zip(suite, 0.6), "to the old")
    wipe()
    with open_board() as board:
        assert statuses(board) == {"to the new": "queued", "to the old": "queued"}


@pytest.mark.parametrize("damage", [b"", b"not a database" * 99], ids=["emptied", "overwritten"])
def test_a_damaged_backup_is_left_for_the_operator(suite, tmp_path, monkeypatch, caplog, damage):
    monkeypatch.setenv("UNHISS_BACKUP", str(tmp_path))
    (tmp_path / "uploads").mkdir()
    (tmp_path / "uploads/waiting").write_bytes(b"somebody's file")
    (tmp_path / "board.sqlite").write_bytes(damage)
    with open_board() as board:
        board.submit(audio_zip(suite), "new")
    assert (tmp_path / "board.sqlite").read_bytes() == damage and (tmp_path / "uploads/waiting").exists()
    assert "not backed up" in caplog.text


def test_a_public_repository_is_not_a_place_for_a_backup(board, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    hub.add("lab/backup", {}, kind="dataset")
    with pytest.raises(UnhissError, match="is public"):
        backup.save(board.database, backup.HubRepository("lab/backup"))
    assert hub.files("lab/backup", "dataset") == {}
