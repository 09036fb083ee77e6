from tests.web.conftest import make_run, opwright  # noqa: F401
