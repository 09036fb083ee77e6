import sqlite3
import stat
from contextlib import closing

from django.core.management import call_command


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_commands_that_start_at_once_set_up_one_private_data_folder(opwright):
    processes = [opwright.start("token", "create", f"user{number}") for number in range(3)]
    assert all(process.communicate()[0].startswith("opw_") for process in processes)
    assert [mode(opwright.home / name) for name in (".", "secret_key", "opwright.sqlite3")] == [0o700, 0o600, 0o600]
    with closing(sqlite3.connect(opwright.home / "opwright.sqlite3")) as database:
        assert database.execute("pragma journal_mode").fetchone() == ("wal",)
        assert database.execute("select count(*) from auth_user").fetchone() == (3,)


def test_a_folder_with_other_uses_keeps_its_permissions(opwright):
    opwright.home.mkdir()
    opwright.home.chmod(0o755)
    (opwright.home / "notes.txt").touch()
    assert opwright("token", "create", "ann").returncode == 0
    assert [mode(opwright.home / name) for name in (".", "secret_key", "opwright.sqlite3")] == [0o755, 0o600, 0o600]


def test_an_unusable_data_folder_is_named(opwright):
    opwright.home.write_text("a file")
    done = opwright("token", "create", "ann")
    assert done.returncode == 3
    assert str(opwright.home) in done.stderr
    assert "Traceback" not in done.stderr


def test_help_lists_the_commands_and_writes_nothing(opwright):
    listing = opwright("--help").stdout
    assert all(f"\n  {name} " in listing for name in ("serve", "generate", "emulate", "knowledge"))
    assert "--no-knowledge" in opwright("generate", "--help").stdout
    assert not opwright.home.exists()


def test_an_unknown_command_is_a_usage_error(opwright):
    done = opwright("genrate")
    assert done.returncode == 2
    assert "genrate" in done.stderr


def test_the_migrations_match_the_models(home, capsys):
    call_command("makemigrations", check=True, dry_run=True)
    assert "No changes" in capsys.readouterr().out
