"""Spares the tests' own processes work that no test can observe. The commands and servers that they start do it all."""

import ctypes
import os

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_memory():
    """As generator/sandbox/system.py has a job do. It halves the time that TileLang takes to lower a kernel."""
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
    mallopt(M_TRIM_THRESHOLD, 128 * 2**20)


def never_wait_for_the_disk():
    """Only a power cut would show the difference. A bad descriptor is still an error."""

    def flush(descriptor):
        os.fstat(descriptor)

    os.fsync = os.fdatasync = flush
