import pytest
import tomlkit

from tests.enhancers.fixtures import TINY, hub, make_checkpoint  # noqa: F401
from unhiss.enhancers import catalogue


@pytest.fixture
def tiny_entry(tmp_path, monkeypatch):
    """Writes the one model of a catalogue that stands in for the shipped one."""
    monkeypatch.setattr(catalogue, "shipped", lambda relative: tmp_path / relative)

    def write(**more):
        path = tmp_path / "hub_configs" / "tiny.toml"
        path.parent.mkdir(exist_ok=True)
        entry = {"title": "Tiny", "summary": "", "limits": "", "architecture": "semsb", "order": 1}
        path.write_text(
            "# A comment to keep.\n"
            + tomlkit.dumps(entry | {"network": TINY, "recipe": {"objective": "rollout"}} | more)
        )
        return path

    return write
