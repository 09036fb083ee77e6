"""A curator at the pages of an empty knowledge base."""

import re
from html import unescape

import pytest
from django.test import Client

from knowledge_base import history, proposals
from knowledge_base.ingest import documents
from knowledge_base.library import live_library


@pytest.fixture
def live(home, monkeypatch):
    monkeypatch.setattr("knowledge_base.shipped.shipped_cards", dict)
    return live_library()


@pytest.fixture
def curator(live):
    from knowledge_base.access import Role
    from webapp.accounts.users import create_user

    user = create_user("curator", Role.CURATOR)
    client = Curator()
    client.force_login(user)
    return client


class Curator(Client):
    def read(self, path, **query):
        response = self.get(f"/curation/{path}", query, follow=True)
        assert response.status_code == 200
        return unescape(response.text)

    def see(self, card_id):
        """What the card's review page would send back with a decision."""
        return re.search(r'name="card" value="([^"]+)"', self.read(f"review/{card_id}/"))[1]

    def decide(self, decision, *card_ids, seen=(), **form):
        """Returns the notices on the page that follows."""
        form |= {"decision": decision, "card": [*map(self.see, card_ids), *seen]}
        return " ".join(map(str, self.post("/curation/decide/", form, follow=True).context["messages"]))

    def open(self, path, **query):
        """The fields of an editor, as a browser would send them."""
        return self.fields(self.get(f"/curation/{path}", query))

    @staticmethod
    def fields(response):
        hidden = re.findall(r'name="(version|source_version|card_id)" value="([^"]*)"', response.text)
        text = re.search(r"<textarea[^>]*>\n(.*)</textarea>", response.text, re.DOTALL)[1]
        return {name: unescape(value) for name, value in [*hidden, ("text", text.replace("\n", "\r\n"))]}

    def edit(self, card_id, old, new, form=None, **more):
        form = form or self.open(f"edit/{card_id}/")
        assert old in form["text"]
        return self.post(f"/curation/edit/{card_id}/", {**form, "text": form["text"].replace(old, new), **more})


@pytest.fixture
def propose(live):
    def propose(card_id, old, new):
        with live.writing():
            text = live.get(card_id).text.replace(old, new)
            change = documents.propose(live, "", card_id, text, "").change
            history.write_all(live, [change] if change else [], "human:engineer")
            return proposals.id_for(card_id, text)

    return propose
