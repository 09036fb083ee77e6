"""What restore refuses, what a failure leaves, and a backup from an earlier release."""

import io
import json
import random
import shutil
import tarfile

import pytest

from tests.web.server import Opwright
from webapp.upkeep import UpkeepError, tarball

FILL = r"""
from generator import contract
from webapp.runs import lifecycle
from webapp.accounts.users import get_or_create_user
from knowledge_base.models import Feedback
for _ in range(3):
    with lifecycle.staging_folder() as staged:
        run = lifecycle.create_run(staged, contract.Request("double", "model.py"), get_or_create_user("ann"))
run.delete()
Feedback.objects.create(card_id="a", helped=True, note="\0 \\u0000", reported=run.created)
"""


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    folder = tmp_path_factory.mktemp("backup")
    opwright = Opwright(folder, database="")
    assert opwright("shell", "-c", FILL).returncode == 0
    assert opwright("backup", "made.tar.gz").returncode == 0
    return folder / "made.tar.gz"


def rewritten(backup, target, change):
    """With correct checksums. `change` is given the manifest and the other members' contents."""
    with tarfile.open(backup) as tar:
        contents = {each.name: tar.extractfile(each).read() for each in tar if each.isreg()}
    manifest = json.loads(contents.pop(tarball.MANIFEST))
    del contents[tarball.CHECKSUMS]
    change(manifest, contents)
    members = (tarball.Member(name, io.BytesIO(content), len(content)) for name, content in contents.items())
    tarball.write(target, manifest, members, overwrite=False)
    return str(target)


def test_any_cut_or_changed_byte_is_noticed(backup, tmp_path):
    whole, pick = backup.read_bytes(), random.Random(0)
    places = [len(whole) - 1, len(whole) - 6, *(pick.randrange(10, len(whole) - 20) for _ in range(8))]
    flipped = [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :] for at in places]
    for number, damaged in enumerate([b"", b"# A note\n", *(whole[:at] for at in places), *flipped]):
        (tmp_path / "damaged").write_bytes(damaged)
        with pytest.raises(UpkeepError, match="damaged"):
            tarball.unpack(tmp_path / "damaged", tmp_path / str(number))


def test_a_member_that_was_changed_and_packed_again_is_noticed(backup, tmp_path):
    with tarfile.open(backup) as old, tarfile.open(tmp_path / "changed", "w:gz") as new:
        for each in old:
            new.addfile(each, io.BytesIO(old.extractfile(each).read().replace(b'"ann"', b'"bob"')))
    with pytest.raises(UpkeepError, match="checksums"):
        tarball.unpack(tmp_path / "changed", tmp_path / "out")


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("files/../../escaped", tarfile.REGTYPE),
        ("{}/escaped", tarfile.REGTYPE),
        ("files/link", tarfile.SYMTYPE),
        ("files/link", tarfile.LNKTYPE),
        ("files/pipe", tarfile.FIFOTYPE),
    ],
)
def test_nothing_is_written_outside_the_folder(tmp_path, name, kind):
    header = tarfile.TarInfo(name.format(tmp_path))
    header.type, header.linkname = kind, str(tmp_path)
    with tarfile.open(tmp_path / "bad", "w:gz") as tar:
        tar.addfile(header)
    with pytest.raises(UpkeepError, match="not a plain file inside"):
        tarball.unpack(tmp_path / "bad", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["bad"]


@pytest.mark.parametrize(
    "change",
    [
        lambda manifest, _: manifest.update(format=tarball.FORMAT + 1, tables="something new"),
        lambda manifest, _: manifest["migrations"].append(["runs", "9999_from_the_future"]),
    ],
)
def test_a_newer_backup_is_refused(backup, opwright, tmp_path, change):
    done = opwright("restore", rewritten(backup, tmp_path / "newer", change))
    assert done.returncode == 2 and "newer release" in done.stderr
    assert not opwright.home.exists()


def test_an_earlier_backup_is_migrated_and_no_id_is_reused(backup, opwright, tmp_path):
    def with_only_users(manifest, _):
        """As they were before a migration that makes SQLite copy their table."""
        applied = [each for each in manifest["migrations"] if each[0] in ("contenttypes", "auth")]
        manifest["migrations"] = [each for each in applied if not each[1].startswith("0012_alter_user_first_name")]
        manifest["tables"] = {"auth_user": manifest["tables"]["auth_user"]}
        manifest["last_ids"] = {"auth_user": 40}

    assert opwright("restore", rewritten(backup, tmp_path / "earlier", with_only_users)).returncode == 0
    assert opwright.rows("SELECT count(*) FROM django_migrations WHERE name LIKE '0012_alter_user%'") == [(1,)]
    assert opwright("token", "create", "bob").returncode == 0
    assert opwright.rows("SELECT id, username FROM auth_user ORDER BY id") == [(1, "ann"), (41, "bob")]


def test_a_folder_that_is_in_use_is_left_alone(backup, opwright):
    opwright.home.mkdir()
    (opwright.home / "notes.txt").write_text("mine")
    done = opwright("restore", str(backup))
    assert done.returncode == 2 and "is not empty" in done.stderr
    assert [path.name for path in opwright.home.iterdir()] == ["notes.txt"]


def test_what_a_killed_restore_left_is_not_served(opwright):
    (opwright.home / ".restoring").mkdir(parents=True)
    assert "has not finished" in opwright("token", "create", "ann").stderr


def test_a_restore_that_fails_late_leaves_nothing_and_can_be_repeated(backup, postgres, tmp_path):
    opwright = Opwright(tmp_path, database=postgres.new_database())
    orphans = rewritten(backup, tmp_path / "orphans", lambda _, files: files.update({"tables/auth_user.jsonl": b""}))
    done = opwright("restore", orphans)
    assert done.returncode == 3 and "Nothing was restored" in done.stderr
    assert not opwright.home.exists()
    assert opwright.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []

    assert opwright("restore", str(backup)).returncode == 0
    assert opwright.rows("SELECT note FROM knowledge_base_feedback") == [("\ufffd \\u0000",)]
    assert opwright.rows("SELECT nextval(pg_get_serial_sequence('runs_run', 'id'))") == [(4,)]

    shutil.rmtree(opwright.home)
    assert "is not empty" in opwright("restore", str(backup)).stderr
    assert opwright.rows("SELECT count(*) FROM runs_run") == [(2,)]
