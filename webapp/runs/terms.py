"""The contract's fixed values as a page names them. One that is not here, such as a pipe, is a name in any language."""

from django.utils.translation import pgettext_lazy

TERMS = {
    # Kinds of failure
    "syntax": pgettext_lazy("term", "syntax"),
    "no_model": pgettext_lazy("term", "no model"),
    "bad_case": pgettext_lazy("term", "bad case"),
    "model_error": pgettext_lazy("term", "model error"),
    "too_large": pgettext_lazy("term", "too large"),
    "unsupported": pgettext_lazy("term", "unsupported"),
    "timeout": pgettext_lazy("term", "timeout"),
    "memory": pgettext_lazy("term", "memory"),
    "degradation": pgettext_lazy("term", "degradation"),
    "candidate_error": pgettext_lazy("term", "candidate error"),
    "build": pgettext_lazy("term", "build"),
    "crash": pgettext_lazy("term", "crash"),
    "out_of_bounds": pgettext_lazy("term", "out of bounds"),
    "misaligned": pgettext_lazy("term", "misaligned"),
    "capacity": pgettext_lazy("term", "capacity"),
    "deadlock": pgettext_lazy("term", "deadlock"),
    "assertion": pgettext_lazy("term", "assertion"),
    "wrong_output": pgettext_lazy("term", "wrong output"),
    "input_changed": pgettext_lazy("term", "input changed"),
    "unwritten": pgettext_lazy("term", "unwritten"),
    "device_fault": pgettext_lazy("term", "device fault"),
    "device_hang": pgettext_lazy("term", "device hang"),
    "environment": pgettext_lazy("term", "environment"),
    "not_modelled": pgettext_lazy("term", "not modelled"),
    "internal": pgettext_lazy("term", "internal"),
    "precision": pgettext_lazy("term", "precision"),
    # A case's or a phase's status
    "passed": pgettext_lazy("term", "passed"),
    "failed": pgettext_lazy("term", "failed"),
    "refused": pgettext_lazy("term", "refused"),
    "pending": pgettext_lazy("term", "pending"),
    "running": pgettext_lazy("term", "running"),
    "errored": pgettext_lazy("term", "errored"),
    "skipped": pgettext_lazy("term", "skipped"),
    # Paths, families, and the forms of a schedule
    "simple": pgettext_lazy("term", "simple"),
    "complex": pgettext_lazy("term", "complex"),
    "elementwise": pgettext_lazy("term", "elementwise"),
    "reduction": pgettext_lazy("term", "reduction"),
    "normalization": pgettext_lazy("term", "normalization"),
    "matmul": pgettext_lazy("term", "matmul"),
    "other": pgettext_lazy("term", "other"),
    "row": pgettext_lazy("term", "row"),
    "column": pgettext_lazy("term", "column"),
    # What a kernel is bound by
    "HBM bandwidth": pgettext_lazy("term", "HBM bandwidth"),
    "launch": pgettext_lazy("term", "launch"),
    # Executors and authors
    "emulator": pgettext_lazy("term", "emulator"),
    "compiler": pgettext_lazy("term", "compiler"),
}
