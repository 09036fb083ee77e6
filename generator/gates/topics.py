"""The sections that a design needs. Prompts and the gate both read these tables, so the two cannot differ."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from generator.contract import Paradigm, Profile
from generator.gates.document import Document, Section

MIN_WORDS = 8
TOPICS_PER_HEADING = 2
_WORD = re.compile(r"[a-z][a-z0-9_]+|[\u4e00-\u9fff]{2}")


class Fact(NamedTuple):
    """Something that a section must state, and the pattern by which it is found."""

    words: str
    pattern: str


class Topic(NamedTuple):
    title: str
    headings: str  # a pattern for the headings that stand for it, in English and Chinese
    content: str
    facts: tuple[Fact, ...] = ()

    @property
    def requirement(self) -> str:
        facts = "".join(f" It must {fact.words}." for fact in self.facts)
        return f'A section headed "{self.title}": {self.content}.{facts}'


CORES = Fact("say how many cores have work", r"core|block|核")
BYTES = Fact("give a size in bytes, or say that there is no UB", r"\bbytes?\b|\d ?(?:Ki?)?B\b|字节|\bno UB|不使用 ?UB")
DTYPE = Fact("name the dtype that it accumulates in, such as float32", r"float|fp\d|\bf32|int\d|\bhalf\b|\bbool")

COMPUTATION = Topic("Computation", r"comput|formula|math|overview|公式|计算|概述|数学", "the formula, with each tensor")
LIMITS = Topic("Limits", r"limit|constraint|risk|限制|约束|风险", "the dtypes, ranks and sizes that are not covered")
COMMON = (
    COMPUTATION,
    Topic(
        "Tiling",
        r"\btiling|\btiles?\b|partition|切分|分核|分块",
        "the tile's size, and how tiles go to cores",
        (CORES,),
    ),
    Topic("Buffers", r"buffers|buffer\b|memory|\bUB\b|缓冲|内存", "each on-chip buffer, and their total", (BYTES,)),
    Topic("Tails", r"\btails?\b|align|boundar|尾块|对齐|边界", "what happens at sizes that the tile does not divide"),
    LIMITS,
)
PIPELINE = Topic("Pipeline", r"pipelin|perform|overlap|流水|性能", "what overlaps with what, and what bounds the speed")
REDUCTION = Topic(
    "Reduction", r"reduc|归约|规约", "the reduced axes, and what happens when one does not fit in UB", (DTYPE,)
)
CONFLICTS = Topic(
    "Write conflicts", r"conflict|atomic|scatter|冲突|原子", "what happens when two updates meet at one place"
)
BY_PARADIGM: dict[Paradigm, Topic] = {
    "Broadcast": Topic(
        "Broadcast", r"broadcast|广播", "which operands repeat along which axes, and how they are loaded"
    ),
    "Reduction": REDUCTION,
    "ReductionComposite": REDUCTION,
    "Contraction": Topic(
        "Contraction",
        r"contraction|matmul|gemm|\bcube|matrix|矩阵",
        "the M, N and K tiles, and the loop over K",
        (DTYPE,),
    ),
    "ArgReduce": Topic(
        "Ties", r"\bties?\b|arg.?(?:max|min|reduc)|并列|下标", "which index wins among equal values and NaN"
    ),
    "LayoutTransform": Topic(
        "Layout", r"layout|transpos|布局|转置", "where each element goes, and which side is contiguous"
    ),
    "Padding": Topic("Padding", r"\bpad|填充", "how the border is told from the interior, and what fills it"),
    "IndexGather": Topic(
        "Indices", r"ind(?:ex|ices)|gather|索引", "how an index becomes an address, and one out of range"
    ),
    "ScatterUpdate": CONFLICTS,
    "AtomicUpdate": CONFLICTS,
    "Histogram": CONFLICTS,
    "Interpolation": Topic(
        "Coordinates", r"coordinate|interpol|坐标|插值", "each output's sources, weights and edge rule"
    ),
    "MaskPredicate": Topic(
        "Masks", r"\bmask(?:s|ing)?\b|predicate|掩码|谓词", "how the condition is formed and applied"
    ),
    "SortSelect": Topic("Ordering", r"ordering|\bsort|top.?k|排序", "the algorithm, and the order of ties and NaN"),
    "SlidingWindow": Topic(
        "Windows", r"window|\bhalo|窗口|滑窗", "the overlap between tiles, and windows at the edges"
    ),
    "ControlFlow": Topic(
        "Control flow", r"control|branch|控制|分支", "each branch, and whether host or kernel takes it"
    ),
    "Recurrence": Topic(
        "Carry", r"carr(?:y|ied)|recurren|\bscan|递推|扫描", "the state that passes between tiles and cores"
    ),
    "Spectral": Topic(
        "Transform", r"transform|\bfft|spectral|变换", "the stages, and where the twiddle factors come from"
    ),
    "NumericalStable": Topic(
        "Stability", r"stab(?:le|ility)|numeric|稳定|数值", "what could overflow or cancel, and the cure"
    ),
    "FusedComposite": Topic(
        "Fusion", r"\bfus(?:ion|ed|ing)|融合", "which steps share a kernel, and what is stored between"
    ),
    "Quantization": Topic("Quantisation", r"quanti[sz]|量化", "the scales, the rounding and the saturation"),
    "RandomSampling": Topic(
        "Random numbers", r"random|\bseed|随机", "the generator, and each core's share of its stream"
    ),
    "DynamicShape": Topic(
        "Dynamic sizes", r"dynamic|动态", "which sizes are run-time arguments, and 0 and 1 among them"
    ),
    "VariableOutput": Topic(
        "Output size", r"output (?:size|shape)|variable|输出(?:大小|形状)|变长", "its bound, and how it is counted"
    ),
    "Sparse": Topic("Sparsity", r"spars|稀疏", "the format, and how uneven rows are shared among cores"),
    "CollectiveCommunication": Topic("Communication", r"communicat|collective|通信", "what each rank sends, and when"),
}


def topics_for(profile: Profile) -> list[Topic]:
    """Elementwise needs only the common sections, and Stateful has a gate of its own."""
    own = [BY_PARADIGM[paradigm] for paradigm in profile.paradigms if paradigm in BY_PARADIGM]
    return list(dict.fromkeys([*COMMON, *[PIPELINE] * (profile.path == "complex"), *own]))


def sections_on(document: Document, topics: Sequence[Topic]) -> dict[Topic, list[Section]]:
    """A heading that lists many topics stands only for the first ones, and a text that is repeated counts once."""
    found: dict[Topic, list[Section]] = {topic: [] for topic in topics}
    patterns = {topic: re.compile(topic.headings, re.IGNORECASE | re.ASCII) for topic in topics}
    seen: set[tuple[int, str]] = set()
    for section in document.sections:
        named = sorted((hit.start(), topic) for topic in topics if (hit := patterns[topic].search(section.heading)))
        if named and (key := (section.level, section.text)) not in seen:
            seen.add(key)
            for _, topic in named[:TOPICS_PER_HEADING]:
                found[topic].append(section)
    return found


def shortcomings(topic: Topic, sections: Sequence[Section]) -> Iterator[str]:
    text = "\n".join(section.text for section in sections)
    if not sections:
        yield f"Add a{topic.requirement[1:]}"
    elif len(set(_WORD.findall(text.lower()))) < MIN_WORDS:
        yield f'The section "{topic.title}" has fewer than {MIN_WORDS} different words. Write there: {topic.content}.'
    else:
        missing = (fact for fact in topic.facts if not re.search(fact.pattern, text, re.IGNORECASE | re.ASCII))
        yield from (f'The section "{topic.title}" must {fact.words}.' for fact in missing)
