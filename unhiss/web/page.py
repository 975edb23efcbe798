"""The whole page: its tabs, and the API beside them."""

import gradio as gr

from unhiss.board.service import Board
from unhiss.web.blocks import Page
from unhiss.web.compare_tab import CompareTab
from unhiss.web.leaderboard.submit import add_board_api
from unhiss.web.leaderboard.tab import LeaderboardTab
from unhiss.web.models_tab import add_models_tab
from unhiss.web.sources import MAX_HOURS
from unhiss.web.storage import KEEP_MINUTES, MAX_UPLOAD_MB
from unhiss.web.whole_file import add_api

_HEADER = (
    '<header class="masthead"><h1>unhiss</h1>'
    "<p>Clean noisy speech, and compare the models by ear and eye.</p></header>"
)
_PRIVACY = (
    f'<p class="detail privacy">Up to {MAX_UPLOAD_MB} MB and {MAX_HOURS} hours. Your audio stays on this '
    f"server, is shown to nobody else, and is deleted {KEEP_MINUTES} minutes after you last worked on it.</p>"
)


def build_page(board: Board) -> gr.Blocks:
    with Page(title="unhiss", analytics_enabled=False, fill_width=True) as page:
        gr.HTML(_HEADER)
        with gr.Tabs():
            with gr.Tab("Compare"):
                CompareTab()
                gr.HTML(_PRIVACY)
            with gr.Tab("Models"):
                add_models_tab()
            LeaderboardTab(board)
        add_api()
        add_board_api(board)
    return page
