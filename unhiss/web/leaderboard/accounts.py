"""Whose rate limit a submission counts against."""

import hashlib
import os

import gradio as gr

from unhiss.enhancers.hub import hub_errors
from unhiss.errors import UnhissError


def on_a_space() -> bool:
    return os.environ.get("SYSTEM") == "spaces"


def offers_login() -> bool:
    """Anywhere else, Gradio's button would sign every visitor in as the host."""
    return on_a_space() and all(os.environ.get(name) for name in ("SPACE_ID", "OAUTH_CLIENT_ID"))


def account_of(request: gr.Request, profile: gr.OAuthProfile | None, token: gr.OAuthToken | None) -> str:
    if not on_a_space():
        address = request.client.host if request.client else ""
        return f"address:{hashlib.sha256(address.encode()).hexdigest()[:16]}"
    if profile is not None:
        return f"hub:{profile.username}"
    if token is None:
        raise UnhissError(
            "submitting here needs a Hugging Face login: sign in, or add --login to the command"
        )
    from huggingface_hub import HfApi

    # An API caller has no cookie, and its token is only a claim until the Hub confirms it.
    with hub_errors("your login"):
        return f"hub:{HfApi().whoami(token.token)['name']}"
