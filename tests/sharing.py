"""Where parallel test workers leave things for each other."""

import os


def common_folder(tmp_path_factory):
    """It is new for each run of pytest."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
