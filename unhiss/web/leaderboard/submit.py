"""Submitting, following and withdrawing an entry: the form, and the same through the API."""

from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from unhiss.board.desk import Desk
from unhiss.board.service import Board
from unhiss.errors import UnhissError
from unhiss.web import markup
from unhiss.web.events import QUICK, queued, shown_as_error
from unhiss.web.leaderboard.accounts import account_of, offers_login

# Checking a file takes memory and a core, so one is checked at a time, from the form and the API together.
_CHECKS = queued("submissions")
_HELP = (
    '<p class="detail">Hand in a <code>.safetensors</code> checkpoint of one of our architectures '
    "(<code>unhiss convert</code> makes one), the Hub id of one, or a zip of any system's enhanced audio, "
    "with each file named after its input. Nothing that you submit is run as code, and your file is deleted "
    "once it is scored. The name and the training data are public.</p>"
)


class SubmitForm:
    def __init__(self, board: Board) -> None:
        self.desk = Desk(board)
        gr.HTML(_HELP)
        if offers_login():
            gr.LoginButton()
        with gr.Row():
            with gr.Column():
                file = gr.File(label="Checkpoint or zip", height=150, elem_id="entry-file")
                hub_id = gr.Textbox(label="Or a Hub id", placeholder="org/repo@revision", max_lines=1)
            with gr.Column():
                name = gr.Textbox(label="Entry name", max_lines=1)
                trained_on = gr.Textbox(
                    label="Trained on", placeholder="The speech and the noise", max_lines=1
                )
                send = gr.Button("Submit entry", variant="primary")
        self.status = gr.HTML(elem_id="entry-status")
        with gr.Row(elem_classes="inline"):
            token = gr.Textbox(
                label="Your token",
                info="Keep it: it is shown once. Paste it here later to follow or withdraw the entry.",
                buttons=["copy"],
                max_lines=1,
                scale=4,
            )
            follow, withdraw = gr.Button("Follow", min_width=90), gr.Button("Withdraw", min_width=90)
        self.watched = gr.State("")
        outputs = [self.status, self.watched, token]
        busy: dict[str, Any] = {
            "show_progress": "full",
            "show_progress_on": self.status,
            "trigger_mode": "once",
        }
        self.changes = [
            send.click(self._send, [file, name, trained_on, hub_id], outputs, **_CHECKS | busy),
            follow.click(self._follow, token, outputs, **QUICK),
            withdraw.click(self._withdraw, token, outputs, **QUICK),
        ]

    def progress(self, id: str) -> str:
        lines = self.desk.board.progress(id) or ["This entry is no longer on the board"]
        return f'<ul role="status">{"".join(f"<li>{escape(line)}</li>" for line in lines)}</ul>'

    def _send(
        self,
        request: gr.Request,
        profile: gr.OAuthProfile | None,
        file: str | None,
        name: str,
        trained_on: str,
        hub_id: str,
    ) -> tuple[Any, ...]:
        try:
            receipt = self.desk.submit(
                _source(file, hub_id), name, trained_on, account_of(request, profile, None)
            )
        except UnhissError as error:
            return markup.problem(f"Refused: {error}"), "", gr.skip()
        return self.progress(receipt["id"]), receipt["id"], receipt["token"]

    def _follow(self, token: str) -> tuple[Any, ...]:
        with shown_as_error():
            id = self.desk.board.id_for(token)
            return self.progress(id), id, gr.skip()

    def _withdraw(self, token: str) -> tuple[Any, ...]:
        with shown_as_error():
            return f'<p role="status">{markup.sentence(self.desk.withdraw(token))}</p>', "", ""


def add_board_api(board: Board) -> None:
    desk = Desk(board)

    def submit(
        request: gr.Request,
        profile: gr.OAuthProfile | None,
        login: gr.OAuthToken | None,
        file: str | None = None,
        name: str = "",
        trained_on: str = "",
        hub_id: str = "",
    ) -> dict[str, Any]:
        """Queues a checkpoint, a zip of enhanced audio or a Hub id. Returns the entry's id and its token."""
        with shown_as_error():
            return desk.submit(_source(file, hub_id), name, trained_on, account_of(request, profile, login))

    def submission(token: str) -> dict[str, Any]:
        """Where a submission stands in each ranking, with its means once it is scored."""
        with shown_as_error():
            return desk.status(token or "")

    def withdraw(token: str) -> str:
        """Takes a submission off the board."""
        with shown_as_error():
            return desk.withdraw(token or "")

    public: dict[str, Any] = {"api_visibility": "public"}
    with gr.Column(visible=False):
        texts = [gr.Textbox("", label=label) for label in ("name", "trained_on", "hub_id")]
        token, answer = gr.Textbox(label="token"), gr.JSON(label="answer")
        gr.Button().click(
            submit, [gr.File(label="file"), *texts], answer, api_name="submit", **_CHECKS | public
        )
        gr.Button().click(submission, token, answer, api_name="submission", **QUICK | public)
        gr.Button().click(withdraw, token, gr.Textbox(label="answer"), api_name="withdraw", **QUICK | public)


def _source(file: str | None, hub_id: str | None) -> Path | str:
    hub_id = (hub_id or "").strip()
    if bool(file) == bool(hub_id):
        raise UnhissError("give either a file or a Hub id")
    return Path(file) if file else hub_id
