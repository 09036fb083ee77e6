import json
import re
import signal
import time

import psutil
import pytest

from knowledge_base.library import Library
from knowledge_base.search import Query, search
from tests.web.server import Opwright, wait_for

WRITERS = 8


def offer(folder, prefix, count):
    """Every writer's cards go into the same folder of the bundle, so they contend for its index.md."""
    texts = {f"team/{prefix}-{n}": f"# Card {n}\n\n{f'{prefix} line {n}. ' * 100}\nThe end.\n" for n in range(count)}
    (folder / prefix / "team").mkdir(parents=True)
    for card_id, text in texts.items():
        (folder / prefix / f"{card_id}.md").write_text(text)
    return texts


def freeze_when(process, condition):
    while not condition():
        assert process.poll() is None, "the ingest ended before it could be stopped"
        time.sleep(0.0005)
    process.send_signal(signal.SIGSTOP)


def logged_cards(log):
    """A line names a few cards of its batch and counts the others, or says how far the batch got."""
    total = 0
    for line in (line.replace(",", "") for line in log.splitlines() if "/team/" in line):
        interrupted, others = re.search(r"Interrupted\*\* after (\d+)", line), re.search(r"and (\d+) more", line)
        total += int(interrupted[1]) if interrupted else line.count("](/team/") + int(others[1] if others else 0)
    return total


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("killed_while", ["writing", "indexing"])
def test_eight_writers_and_a_killed_ingest_lose_nothing(tmp_path, killed_while):
    opwright = Opwright(tmp_path)
    acknowledged, doomed = offer(tmp_path, "early", 3), offer(tmp_path, "doomed", 1200)
    assert opwright("knowledge", "ingest", "early").returncode == 0
    library = Library(opwright.home / "knowledge")
    root, segments = library.bundle.root, set(library.folder.glob("index/*"))
    moments = {
        "writing": (root / "team/doomed-0.md").exists,
        "indexing": lambda: set(library.folder.glob("index/*")) - segments,
    }
    with opwright.start("knowledge", "ingest", "doomed") as victim:
        try:
            freeze_when(victim, moments[killed_while])
            helpers = psutil.Process(victim.pid).children()
            offered = [offer(tmp_path, f"writer{number}", 25) for number in range(WRITERS)]
            writers = [opwright.start("knowledge", "ingest", f"writer{number}", "--json") for number in range(WRITERS)]
            assert search(library, Query("early", k=1)).results[0].id in acknowledged
        finally:
            victim.kill()
    for writer, texts in zip(writers, offered, strict=True):
        assert json.loads(writer.communicate(timeout=120)[0])["added"] == len(texts)
        acknowledged |= texts

    on_disk = {card_id: library.bundle.read_text(card_id) for card_id in library.bundle.scan("team")}
    assert acknowledged.items() <= on_disk.items() <= (acknowledged | doomed).items()
    assert library.is_current()
    assert not list(root.rglob(".unfinished*"))
    listed = re.findall(r"\]\((.+)\.md\)", (root / "team/index.md").read_text())
    assert sorted(f"team/{name}" for name in listed) == sorted(on_disk)
    assert logged_cards((root / "log.md").read_text()) == len(on_disk)
    wait_for(lambda: all(map(is_gone, helpers)), 30)

    again = json.loads(opwright("knowledge", "ingest", "doomed", "--json").stdout)
    assert (again["unchanged"], again["refused"]) == (len(on_disk) - len(acknowledged), 0)
    assert library.bundle.scan("team").keys() == (acknowledged | doomed).keys()
