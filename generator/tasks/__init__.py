"""A submitted model and its cases. This package imports torch and runs submitted code, so only jobs use it."""

from generator.tasks.case import Case
from generator.tasks.errors import model_error
from generator.tasks.loading import load_task
from generator.tasks.task import Task

__all__ = ["Case", "Task", "load_task", "model_error"]
