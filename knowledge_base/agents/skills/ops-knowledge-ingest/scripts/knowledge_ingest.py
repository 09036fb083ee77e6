"""Hands a trace or a card in to an Opwright server, and prints what became of it."""

import argparse
import sys
from pathlib import Path

# The two skills are installed side by side, and share one client.
sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "knowledge-query" / "scripts"))

import opwright_client as server


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("trace", "card"))
    parser.add_argument("file", help="Markdown; - is standard input")
    parser.add_argument("--id", help="a card's path in the bundle (default: runbooks/field_notes/ and the file's name)")
    parser.add_argument("--dry-run", action="store_true", help="report what would happen, and change nothing")
    options = parser.parse_args()
    if options.kind == "card" and options.file == "-" and not options.id:
        parser.error("a card from standard input needs --id")
    name = "trace.md" if options.kind == "trace" else options.id or f"runbooks/field_notes/{Path(options.file).name}"
    report = server.post("ingest", name=name, text=server.read(options.file), dry_run=options.dry_run)
    sys.stdout.buffer.write(server.encoded(report))
    return 1 if report["refused"] else 0


if __name__ == "__main__":
    sys.exit(main())
