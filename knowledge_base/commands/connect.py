"""`opwright knowledge connect`."""

import os
import re
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from knowledge_base import agents
from knowledge_base.commands import Answer
from knowledge_base.errors import QueryError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("agent", choices=agents.AGENTS)
    url = os.environ.get("OPWRIGHT_URL") or agents.DEFAULT_URL
    parser.add_argument("--url", default=url, help=f"the server (default: OPWRIGHT_URL, or {agents.DEFAULT_URL})")
    parser.add_argument("--skills", type=Path, metavar="FOLDER", help="copy the skills here, such as .claude/skills")


def run(options: Namespace) -> Answer:
    if not re.fullmatch(r"https?://[\w.:/\[\]~%-]+", options.url):
        raise QueryError(f"--url or OPWRIGHT_URL should look like {agents.DEFAULT_URL}.")
    agent, url = agents.AGENTS[options.agent], options.url.rstrip("/").removesuffix("/mcp")
    copied = _copy_skills(options.skills) if options.skills else []
    print(f"Add this to {agent.settings_file}, and start {agent.title} with:", file=sys.stderr)
    print(f"  export OPWRIGHT_URL={url} OPWRIGHT_TOKEN=$(opwright token create NAME)\n", file=sys.stderr)
    settings = agent.settings(url)
    return Answer({"file": agent.settings_file, "settings": settings, "skills": copied}, settings)


def _copy_skills(folder: Path) -> list[str]:
    """Another skill of the same name is the user's to move, so nothing is written while one is there."""
    files = {folder / name: content for name, content in agents.skill_files().items()}
    try:
        if taken := [path for path, content in files.items() if path.exists() and path.read_bytes() != content]:
            skill = folder / taken[0].relative_to(folder).parts[0]
            raise QueryError(f"{skill} holds another skill of that name. Move it away first.")
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise QueryError(f"The skills cannot be copied to {folder}: {error.strerror}.") from None
    return list(map(str, files))
