"""The workflow's own job. It imports torch, so only the sandbox loads this module."""

from pathlib import Path

from generator.compiler import compile_operator
from generator.contract import Design
from generator.tasks import load_task
from generator.tasks.sizes import unseen_examples
from generator.workflow.author import Commission


def write_design(commission: Commission, scratch: Path) -> Design:
    task = load_task(commission.folder, commission.request.model_file, commission.request.cases_file)
    examples = (task.example(case) for case in task.cases)
    return compile_operator(
        commission.name, examples, commission.path, commission.folder, scratch, unseen_examples(task), commission.topics
    )
