"""Which language and theme a request gets, and what must never depend on them."""

import re
import sqlite3

import pytest
from django.core import serializers
from django.test import Client

from tests.interface.crawling import zip_of
from tests.web.server import SMALL_MODEL

CHINESE = re.compile("[\u4e00-\u9fff]")


@pytest.mark.parametrize(
    ("asked", "language", "title"),
    [
        ("zh-CN,zh;q=0.9", "zh-hans", "登录"),
        ("zh", "zh-hans", "登录"),
        ("fr,zh-TW;q=0.8,en;q=0.5", "zh-hans", "登录"),
        ("en-GB,zh;q=0.5", "en", "Sign in"),
        ("de", "en", "Sign in"),
    ],
)
def test_follows_the_browser(home, asked, language, title):
    response = Client().get("/sign-in/", headers={"Accept-Language": asked})
    assert f'<html lang="{language}"' in response.text and f"<h1>{title}</h1>" in response.text
    assert response["Content-Language"] == language and "Accept-Language" in response["Vary"]


def test_a_choice_made_before_signing_in_is_kept(home):
    client, page = Client(headers={"Accept-Language": "en"}), "http://testserver/sign-in/?next=/fleet/"
    assert client.post("/preferences/", {"language": "zh-hans"}, headers={"Referer": page}).url == page
    assert client.post("/preferences/", {"theme": "dark"}, headers={"Referer": "https://example.com/"}).url == "/"
    assert client.post("/preferences/", {"theme": "sepia"}).status_code == 400
    assert '<html lang="zh-hans" data-theme="dark">' in client.get("/sign-in/").text
    assert client.cookies["opwright_language"]["max-age"] > 300 * 24 * 3600


def test_programs_get_english(chinese):
    assert "不存在" in chinese.get("/cards/absent/").text
    for address in ("/api/v1/knowledge/search/?q=x&cann_version=new", "/api/v1/runs/9/", "/api/v1/schema/", "/mcp"):
        asked, plain = chinese.get(address), chinese.get(address, headers={"Accept-Language": "en"})
        assert asked.content == plain.content, address


def test_a_streamed_report_is_in_the_pages_language(chinese):
    form, stream = {"files": zip_of("cards", {"empty.md": ""})}, {"Accept": "application/x-ndjson"}
    assert "文件为空" in chinese.post("/ingest/", form, headers=stream).getvalue().decode()


def test_a_chinese_browser_stores_no_chinese(chinese, user, home, make_run):
    from django.apps import apps

    from knowledge_base import history
    from knowledge_base.library import live_library

    user.username = "wang"
    user.save()
    run, cards = make_run(), {"a.md": "---\nstatus: draft\n---\n# A\n", "b.md": "# B\n", "c.md": "---\n: [\n---\n"}
    tasks = {"one.py": SMALL_MODEL, "../out.py": SMALL_MODEL, "broken.py": "class Model("}

    def send(address, **form):
        assert chinese.post(address, form).status_code < 400, address

    send("/ingest/", files=zip_of("cards", cards))
    for decision in ("approve", "reject", "restore", "supersede"):
        seen = f"{history.version(live_library(), 'a')}::a"
        send("/curation/decide/", decision=decision, card=seen, reason="Stale", other="b")
    send("/runs/new/", source=re.search(r"(?s)<textarea.*?>(.*?)</", chinese.get("/runs/new/").text)[1] + "#")
    send(f"/runs/{run.pk + 1}/cancel/")
    send(f"/runs/{run.pk}/review/", outcome="accepted", revision=0)
    send(f"/runs/{run.pk}/review/", outcome="reopened", text="Again", revision=1)
    send("/batches/new/", tasks=zip_of("tasks", tasks))
    send("/archive/import/", files=zip_of("old", {"task/model.py": SMALL_MODEL}))
    send("/account/tokens/", name="laptop", scope=1, days=30)

    rows = [row for model in apps.get_models() if model._meta.app_label != "sessions" for row in model.objects.all()]
    stored = {"the database": serializers.serialize("json", rows)}
    for path in home.rglob("*"):
        if path.suffix in (".md", ".json", ".log"):
            stored[path] = path.read_text()
        elif path.suffix == ".sqlite3":
            stored[path] = "\n".join(sqlite3.connect(path).iterdump())
    assert all(word in str(stored) for word in ("Superseded by b", "leads out of", "no longer accepted"))
    assert [place for place, text in stored.items() if CHINESE.search(text)] == []
