"""A design that passes the gates, for any profile."""

from generator.gates.topics import topics_for

KERNEL = """\
@T.prim_func
def scale(x: T.Tensor((n,), "float32"), out: T.Tensor((n,), "float32")):
    with T.Kernel(CORES) as core:
        x_ub = T.alloc_shared((TILE,), "float32")
        out_ub = T.alloc_shared((TILE,), "float32")
        for step in T.Pipelined(T.ceildiv(T.ceildiv(n, TILE) - core, CORES), num_stages=2):
            start = (step * CORES + core) * TILE
            T.copy(x[start : start + TILE], x_ub)
            with T.SimtVF(threads=256):
                for i in T.Parallel(TILE):
                    out_ub[i] = x_ub[i] * 2
            T.copy(out_ub, out[start : start + TILE])
"""
TEXT = "Each of 64 cores takes float32 tiles of 8,192 bytes in turn, and this settles {}."
ORDER = "Each core owns its tiles of {}, and stores one only after loading it, from a separate buffer."


def sections_for(profile):
    sections = {topic.title: TEXT.format(topic.content) for topic in topics_for(profile)}
    if profile.written:
        sections["In-place order"] = ORDER.format(", ".join(profile.written))
    return sections | {"Code": f"```python\n{KERNEL}```"}


def written_out(sections):
    return "# Design\n\n" + "".join(f"## {heading}\n\n{text}\n\n" for heading, text in sections.items())


def design_for(profile):
    return written_out(sections_for(profile))
