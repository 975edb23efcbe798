"""What a submitter can ask, answered in plain data. The page's API and `unhiss submit` both end here."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from unhiss.board.records import OPERATOR
from unhiss.board.service import Board, open_board


@dataclass(frozen=True)
class Desk:
    board: Board

    def submit(
        self, source: Path | str, name: str, trained_on: str, account: str = OPERATOR
    ) -> dict[str, Any]:
        receipt = self.board.submit(source, name, trained_on, account)
        return {"id": receipt.id, "token": receipt.token, "progress": self.board.progress(receipt.id)}

    def status(self, token: str) -> dict[str, Any]:
        id = self.board.id_for(token)
        suites = {ranking.id: ranking.suite for ranking in self.board.rankings()}
        results = [
            {
                "suite": suites[entry.ranking],
                "status": entry.status,
                "mean": (entry.summary or {}).get("mean", {}),
            }
            for entry in self.board.entries(id=id)
        ]
        return {"id": id, "progress": self.board.progress(id), "results": results}

    def withdraw(self, token: str) -> str:
        return f"Withdrew “{self.board.remove(self.board.id_for(token))}”"


@contextmanager
def local_desk() -> Iterator[Desk]:
    with open_board() as board:
        yield Desk(board)
