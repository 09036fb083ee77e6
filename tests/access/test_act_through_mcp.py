"""Whatever the browser can launch, review or download, an agent can too.

test_try_every_route.py holds expected.py to the server's real routes and tools, so a new action fails here.
"""

from tests.access.expected import AREAS, TOOLS
from webapp.batches.mcp_tools import Tasks
from webapp.batches.serializers import BatchOptionsSerializer
from webapp.candidates.mcp_tools import Opening, Submission, Trial
from webapp.reviews.mcp_tools import Decision, Remark
from webapp.reviews.serializers import CommentSerializer, DecisionSerializer
from webapp.runs.mcp_tools import Launch, Rerun
from webapp.runs.serializers import LaunchSerializer, RerunSerializer

NOT_FOR_AGENTS = ("accounts", "Django admin")  # passwords, tokens and people
# Actions that change nothing, or that the table's server, which has no language model, refuses.
ALSO_ACTIONS = ("download/", "export/", "summary.csv", "summary.md", "ask-llm/")
TOOLS_OF = {
    "runs/new/": ["launch_run", "get_example", "open_task"],
    "runs/<int:run_id>/cancel/": ["cancel_run"],
    "runs/<int:run_id>/resume/": ["resume_run"],
    "runs/<int:run_id>/rerun/": ["rerun_run", "compare_runs"],
    "runs/<int:run_id>/kernel/": ["submit_candidate", "open_task"],
    "runs/<int:run_id>/ask-llm/": ["rerun_run"],
    "runs/<int:run_id>/finish/": ["finish_task"],
    "runs/<int:run_id>/download/": ["download_run"],
    "runs/<int:run_id>/review/": ["decide_run", "comment_on_run"],
    "batches/new/": ["launch_batch"],
    "batches/<int:batch_id>/cancel/": ["cancel_batch"],
    "batches/<int:batch_id>/resume/": ["resume_batch"],
    "batches/<int:batch_id>/summary.csv": ["get_batch"],
    "batches/<int:batch_id>/summary.md": ["get_batch"],
    "archive/import/": ["import_into_archive"],
    "archive/export/": ["export_archive"],
    "archive/<slug:task_id>/launch/": ["launch_archived_task"],
    "archive/<slug:task_id>/withdraw/": ["withdraw_archived_task"],
    "archive/<slug:task_id>/reinstate/": ["reinstate_archived_task"],
    "knowledge/feedback/": ["feedback"],
    "ingest/": ["submit_trace", "submit_card"],
    "curation/decide/": ["decide_cards"],
    "curation/merge/<path:card_id>/": ["decide_cards", "edit_card"],
    "curation/new/": ["edit_card"],
    "curation/edit/<path:card_id>/": ["edit_card"],
    "curation/revert/<path:card_id>/": ["revert_card"],
}
NEITHER_LAUNCH_NOR_REVIEW = {"curation/unanswered/", "export/"}  # dismissing a missed search; the whole bundle


def test_each_action_of_the_browser_has_a_tool():
    pages = {
        route: calls for area, routes in AREAS.items() if area not in NOT_FOR_AGENTS for route, calls in routes.items()
    }
    acting = {
        route for route, calls in pages.items() if route.endswith(ALSO_ACTIONS) or any(call.changes for call in calls)
    }
    assert {route for route in acting if not route.startswith("api/")} - NEITHER_LAUNCH_NOR_REVIEW == set(TOOLS_OF)
    assert {tool for tools in TOOLS_OF.values() for tool in tools} <= {row[0] for row in TOOLS}


def test_each_field_of_a_form_is_an_argument_of_a_tool():
    spelt_otherwise = {"candidate", "waits"}  # `code`; and a run of `open_task` always waits
    for form, *tools in [
        (LaunchSerializer, Launch, Opening, Submission, Trial),
        (RerunSerializer, Rerun),
        (BatchOptionsSerializer, Tasks),
        (CommentSerializer, Remark),
        (DecisionSerializer, Decision),
    ]:
        assert set(form().fields) - spelt_otherwise <= {name for tool in tools for name in tool.__struct_fields__}
