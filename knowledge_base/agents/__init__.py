"""What a coding agent needs to use this server: its MCP settings, and the skills."""

import io
import zipfile
from pathlib import Path
from typing import NamedTuple

DEFAULT_URL = "http://127.0.0.1:8000"

_FOLDER = Path(__file__).parent


class Agent(NamedTuple):
    title: str
    template: str  # in settings/
    settings_file: str  # where the agent reads its settings, from a project's root

    def settings(self, url: str) -> str:
        """They name the variable that holds the token, never the token, so they are safe to commit."""
        return (_FOLDER / "settings" / self.template).read_text().replace(DEFAULT_URL, url.rstrip("/"))


AGENTS = {
    "claude": Agent("Claude Code", "claude.json", ".mcp.json"),
    "codex": Agent("Codex", "codex.toml", ".codex/config.toml"),
    "cursor": Agent("Cursor", "cursor.json", ".cursor/mcp.json"),
    "gemini": Agent("Gemini CLI", "gemini.json", ".gemini/settings.json"),
    "opencode": Agent("OpenCode", "opencode.json", "opencode.json"),
}


def skill_files() -> dict[str, bytes]:
    """By their paths in a skills folder."""
    root = _FOLDER / "skills"
    paths = sorted(path for path in root.rglob("*") if path.suffix in (".md", ".py"))
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def skills_zip() -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in skill_files().items():
            archive.writestr(name, text)
    return content.getvalue()
