"""The models that the launch form offers. The first is its default, and a new server's first run."""

from importlib.resources import files

from django.utils.translation import gettext_lazy as _

EXAMPLES = {
    "swiglu": _("SwiGLU"),
    "rms_norm": _("RMS norm"),
    "linear_gelu": _("Linear + GELU"),
    "gather": _("Gather"),
}
DEFAULT = next(iter(EXAMPLES))


def source(name: str) -> str:
    return (files("webapp") / "examples" / f"{name}.py").read_text()


def name_of(text: str) -> str:
    """The example that `text` is, if it is one."""
    return next((name for name in EXAMPLES if source(name) == text), "")
