"""The fixtures that these tests share with those of the pages."""

from tests.web.conftest import make_run  # noqa: F401
