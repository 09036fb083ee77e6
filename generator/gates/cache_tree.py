"""The extra gates for a reduction designed in C++ after the vendor's RegBase template, with its bisection cache tree.

They ask for that template's functions by name, so they mean nothing for a reduction designed in any other way.
"""

import re
from collections.abc import Iterator, Sequence

from generator.gates.listings import Listing

# Each function, with the fewest lines of code that its block may have.
KERNEL = {"Process": 30, "DoCopyInTile": 1, "CopyOut": 15, "GetCacheID": 1, "DoCaching": 1}
HELPERS = ("ClearChunkExtensionVf", "MergeTmpBufVf", "FindNearestPower2", "CalLog2")
TILING = ("ComputeAUbFactor", "ComputeRUbFactor", "ExpandAIfRFullyLoaded", "SetWorkspaceSize", "FillAndLogTilingData")
KEY_MACROS = ("ASCENDC_TPL_ARGS_DECL", "ASCENDC_TPL_SEL")
# Names that any Ascend C design might use do not mark the style.
_MARKS = {*KERNEL, *HELPERS, *TILING} - {"Process", "CopyOut", "SetWorkspaceSize", "CalLog2", "FindNearestPower2"}
_WHY = "This reduction follows the cache-tree template"
_GROUPS = re.compile(r"ProcessGroup|GroupKernel|ASCENDC_TPL_BOOL_SEL\( *+isGroup, *+(?:0, *+)?1")


def shortcomings(listings: Sequence[Listing]) -> Iterator[str]:
    """Nothing for a design in another style."""
    blocks = [listing for listing in listings if listing.is_cpp]
    code = "\n".join(block.code for block in blocks)
    words = set(re.findall(r"\w+", code))
    if not words & _MARKS:
        return
    grouped = ["ComputeGroupSplit"] if _GROUPS.search(code) else []
    for name, least in (KERNEL | dict.fromkeys([*HELPERS, *TILING, *grouped], 1)).items():
        if not any(name in block.cpp_functions and block.length >= least for block in blocks):
            size = f" of at least {least} lines of code" if least > 1 else ""
            yield f"{_WHY}, so define {name}(), with its body, in a cpp block{size}."
    for macro in KEY_MACROS:
        if macro not in words:
            yield f"{_WHY}, so declare its tiling key with {macro} in a cpp block."
