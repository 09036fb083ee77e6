"""The plain data that the generator's stages, its jobs and the web app exchange.

Jobs run untrusted code, so whatever they return is decoded into these types, which validates it.
"""

from typing import Annotated, Literal, Protocol

from msgspec import Meta, Struct, field

Target = Literal["ascend950"]
Executor = Literal["emulator", "npu"]
TimingMethod = Literal["model", "device"]  # an estimate, or a measurement
Author = Literal["compiler"]
Status = Literal["queued", "running", "waiting", "passed", "failed", "errored", "cancelled"]
DesignPath = Literal["simple", "complex"]
Family = Literal["elementwise", "reduction", "softmax", "normalization", "matmul", "gather", "other"]
Paradigm = Literal[
    "Elementwise", "Broadcast", "Reduction", "Contraction", "LayoutTransform", "IndexGather", "ScatterUpdate",
    "NumericalStable", "FusedComposite",
]  # fmt: skip
Dtype = Literal["float64", "float32", "float16", "bfloat16", "int64", "int32", "int16", "int8", "uint8", "bool"]
Digest = Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
Soc = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_ -]{0,63}\Z")]

# The task itself is wrong, so no author could succeed.
BadInputKind = Literal["syntax", "no_model", "bad_case", "model_error", "too_large"]
FailureKind = Literal[
    BadInputKind,
    # Class A: the code, or a job's limits.
    "unsupported", "timeout", "memory", "degradation", "candidate_error", "build", "crash", "out_of_bounds",
    "misaligned", "capacity", "deadlock", "assertion", "wrong_output", "input_changed", "unwritten",
    "device_fault", "device_hang", "race", "flag_left", "uninitialised", "missing_barrier", "hang",
    # Class B: the environment, or our own fault.
    "environment", "not_modelled", "internal",
    # Class D: the numbers.
    "precision",
]  # fmt: skip


Pipe = Literal["S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"]
Hazard = Literal["read_after_write", "write_after_read", "write_after_write", "false_sharing"]


class Side(Struct, frozen=True):
    """One instruction that has a part in a finding."""

    core: str  # "AIV 1 of block 3"
    pipe: Pipe | None = None
    access: Literal["read", "write"] | None = None
    line: int | None = None  # in the file that `Failure.place` names
    code: str | None = None  # the statement on that line


class KernelFinding(Struct, frozen=True):
    """What the emulator found. A race has two sides, the earlier first."""

    sides: tuple[Side, ...] = ()
    hazard: Hazard | None = None
    buffer: str | None = None  # an argument's name or an on-chip buffer's
    memory: str | None = None  # "UB", "L1" and so on, or "GM"
    fix: str | None = None  # the likely one


class Failure(Struct, frozen=True):
    """Why a run or a case did not pass. `message`, `place` and `finding` may quote submitted text; the rest cannot."""

    failure_class: Literal["A", "B", "C", "D"] = field(name="class")
    kind: FailureKind
    message: str
    case: str | None = None  # a CaseVerdict.name
    place: str | None = None  # "model.py:12", "kernel/op_kernel/gelu_f16.asc:40" or "output 0 at [3, 127]"
    finding: KernelFinding | None = None
    at_full_size: bool = False  # found by walking a reduced case at its real size, without data


class FailureError(Exception):
    """Raised wherever a typed failure is found; it crosses the sandbox intact."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.failure = failure


class Request(Struct, frozen=True):
    """What was asked for. File names are relative to the run's `input/` folder."""

    name: str
    model_file: str
    cases_file: str | None = None
    target: Target = "ascend950"
    executor: Executor = "emulator"
    author: Author = "compiler"
    use_knowledge: bool = True
    full_size: bool = False


class Device(Struct, frozen=True):
    """One accelerator of a worker's host. Only a worker describes one; no request does."""

    executor: Executor
    target: Target
    index: int  # the host's number for it, as in /dev/davinci3
    soc: str  # the vendor's name for the chip


class Profile(Struct, frozen=True):
    """What kind of operator a task is, judged by what it computes."""

    path: DesignPath
    family: Family
    paradigms: list[Paradigm]
    operators: list[str]  # ATen names, such as "gelu"
    dtypes: list[Dtype]


class Schedule(Struct, frozen=True):
    """How one kernel maps its loops to the chip."""

    form: Literal["elementwise", "row", "column", "cube", "simt"]
    tile: tuple[int, ...]  # elements per tile; (M, N, K) on the Cube; threads per core in SIMT
    cores: int
    stages: int  # buffering depth of the copies
    streamed: bool = False  # the reduced axis passes through UB in pieces


class OnChipBuffer(Struct, frozen=True):
    name: str
    memory: Literal["UB", "L1", "L0C"]
    dtype: Dtype
    elements: int
    versions: int
    bytes: int


class KernelDesign(Struct, frozen=True):
    name: str
    dtype: Dtype
    schedule: Schedule
    buffers: list[OnChipBuffer]


class Design(Struct, frozen=True):
    """What an author delivered. `files` are relative to the task folder."""

    variants: int
    kernels: list[KernelDesign]
    files: list[str]


TimedPipe = Literal["Scalar", "MTE2", "MTE1", "Cube", "FixPipe", "Vector", "MTE3"]
Resource = Literal[TimedPipe, "L2", "HBM"]  # the last two are bandwidth that all cores share
Amount = Annotated[float, Meta(ge=0, le=1e30)]
MAX_SPANS = 400  # on one track of a timeline


class RooflinePoint(Struct, frozen=True):
    """The least work that any kernel must do for a case, and the chip's two roofs for that kind of work."""

    bytes: int
    operations: int  # on the Cube; 0 for an operator that multiplies no matrices
    peak_bytes_per_us: Amount
    peak_operations_per_us: Amount

    @property
    def time_us(self) -> float:
        """Never below 1 us, which keeps ratios to it meaningful for tiny cases."""
        return max(self.bytes / self.peak_bytes_per_us, self.operations / self.peak_operations_per_us, 1.0)


class Span(Struct, frozen=True, array_like=True):
    """A stretch of one pipe's time, from the start of its block."""

    start_us: Amount
    length_us: Amount
    kind: Literal["copy", "matmul", "simd", "simt", "scalar", "wait"]
    label: Annotated[str, Meta(max_length=80)]  # "GM to UB"; for a wait, what it waits for: "MTE2", "Cube of AIC"
    bytes: int = 0
    operations: int = 0  # the Cube's multiplications and additions, or a vector function's instructions
    line: int | None = None  # in the kernel's delivered source


class Track(Struct, frozen=True):
    """One pipe of one core. Its spans are in order and do not overlap."""

    core: Literal["AIC", "AIV 0", "AIV 1"]
    pipe: TimedPipe
    share: Amount  # of the whole block's time that it is busy, whether or not the timeline is cut
    spans: Annotated[list[Span], Meta(max_length=MAX_SPANS)]


class Timeline(Struct, frozen=True):
    """The estimated course of the slowest block of one kernel launch. It is a model's, never a measurement."""

    kernel: str
    block: int
    blocks: int
    kernel_us: Amount  # all blocks, and the launch
    block_us: Amount
    shown_us: Amount  # less than `block_us` when the timeline is cut: only its start is kept
    tracks: Annotated[list[Track], Meta(max_length=21)]

    @property
    def cut(self) -> bool:
        return self.shown_us < self.block_us


class CaseTiming(Struct, frozen=True):
    """One call of the operator, summed over its kernels."""

    time_us: float
    roofline_us: float
    bottleneck: str  # a Resource, "launch", or "latency" when the pipes mostly wait; empty for a measurement
    bytes_moved: int  # for a measurement, the least that any kernel must move
    operations: int
    method: TimingMethod = "model"
    reference_us: float | None = None  # the PyTorch model's time on the same device
    reference_error: str | None = None  # why a measurement has no reference; may quote submitted text
    shares: dict[Resource, Amount] = {}  # of `time_us` that each is busy, from 0 to 1; a pipe's is on its busiest core
    point: RooflinePoint | None = None

    @property
    def speedup(self) -> float | None:
        return self.reference_us / self.time_us if self.reference_us else None


class Precision(Struct, frozen=True):
    """The judge's two statistics beside their limits, and the mean and maximum relative error."""

    mean_error: float
    mean_limit: float
    max_error: float
    max_limit: float
    mere: float
    mare: float


WalkGap = Literal[
    "budget",  # the walk stopped at its limit of work
    "sampled",  # only some calls or threads of a vector function ran
    "data",  # a vector function's addresses or control flow depend on data
    "control",  # a core's scalar code reads data
    "kernels",  # the real size launches kernels that never ran with data
    "error",  # the walk itself could not go on
]


class Walk(Struct, frozen=True):
    """What following a reduced case's launches at its real size, without data, did and did not check."""

    extent: Literal["whole", "partial", "none"]
    timed: bool  # the case's time, roofline and timeline are for its real size
    gaps: list[WalkGap]
    note: str
    scaled: bool = False  # the walk could not time it, so the time is scaled up from the run, and has no timeline


class CaseVerdict(Struct, frozen=True):
    name: str  # "7" for the task's seventh case, "7.2" for a size derived from it
    inputs: str  # "x: float16[128, 128], dim=-1"
    status: Literal["passed", "failed", "refused"]  # only a derived size can be refused without failing
    reduced_to: str | None = None  # the inputs that ran, when the case was too large
    kernels: list[str] = []
    precision: Precision | None = None
    timing: CaseTiming | None = None
    timing_error: str | None = None  # why a device gave no time
    failure: Failure | None = None
    walk: Walk | None = None  # for a reduced case that was right at the size that ran

    @property
    def time_is_reduced(self) -> bool:
        return self.reduced_to is not None and not (self.walk and self.walk.timed)

    @property
    def time_is_scaled(self) -> bool:
        return bool(self.walk and self.walk.scaled)


class CaseCounts(Struct, frozen=True):
    total: int = 0
    passed: int = 0
    reduced: int = 0


class Timing(Struct, frozen=True):
    method: TimingMethod
    geomean_us: float
    roofline_ratio: float
    speedup: float | None = None  # over PyTorch on the same device: the geometric mean, where both were measured
    full_size: bool = False  # every time is for its case's real size, even where a case was verified at a smaller one


class VendorBuild(Struct, frozen=True):
    """Whether the vendor's compiler built the kernels. It is `untried` until a kernel reaches it."""

    status: Literal["untried", "built", "failed", "absent", "broken"]
    compiler: str | None = None  # its name and version
    problem: str | None = None  # what is wrong with a broken installation


class Cards(Struct, frozen=True):
    used: list[str] = []
    written: list[str] = []


class SimilarTask(Struct, frozen=True):
    """A task of the archive that computes much the same, and what the two have in common."""

    id: str
    name: str
    score: float  # 1 for the same operators, family, paradigms, dtypes and target
    verified_on: Executor | None  # None for an imported task, which was not verified here
    operators: list[str]
    family: Family | None
    paradigms: list[Paradigm]
    dtypes: list[Dtype]
    target: str | None  # an imported task may be for a chip that is no Target


class Result(Struct, frozen=True):
    """A run's public answer; fields that its phases have not reached keep their defaults."""

    status: Status
    target: Target
    failure: Failure | None = None
    path: DesignPath | None = None
    executed_on: Executor | None = None
    soc: str | None = None  # the chip that ran it, by the vendor's name
    vendor_build: VendorBuild | None = None
    mode: Literal["eval"] = "eval"
    cases: CaseCounts = CaseCounts()
    unseen_sizes: CaseCounts = CaseCounts()
    attempts: int = 0
    timing: Timing | None = None
    cards: Cards = Cards()
    similar_tasks: list[SimilarTask] = []


class PhaseRecord(Struct, frozen=True):
    number: int
    name: str
    status: Literal["running", "passed", "failed", "errored", "skipped"]
    seconds: float = 0.0
    summary: str = ""
    files: list[str] = []  # relative to the task folder


class CardNote(Struct, frozen=True):
    """A card as preflight hands it to a run."""

    id: str
    title: str
    status: str
    trust: str
    advice: str


class Observation(Struct, frozen=True):
    """What one executor made of one case, so that the emulator's word can be held against a device's."""

    subject: Digest  # of the kernels' sources and the case's inputs
    executed_on: Executor
    failure_kind: FailureKind | None  # None if it passed
    time_us: float | None  # None unless it passed, and was timed at full size
    schedules: list[tuple[Dtype, Schedule]]


class Evidence(Struct, frozen=True):
    """What a finished run can teach. Every field is typed or ours, so none carries submitted text."""

    run_id: str
    target: Target
    executed_on: Executor | None
    family: Family
    paradigms: list[Paradigm]
    dtypes: list[Dtype]
    cases: CaseCounts
    schedules: list[tuple[Dtype, Schedule]]
    timing: Timing | None
    failure_class: Literal["A", "B", "C", "D"] | None
    failure_kind: FailureKind | None
    soc: Soc | None = None
    model: Digest | None = None  # of model.py
    observations: list[Observation] = []


class Knowledge(Protocol):
    def preflight(self, profile: Profile, target: Target) -> list[CardNote]:
        """The few cards to read before designing this operator."""

    def similar_tasks(self, profile: Profile, target: Target) -> list[SimilarTask]:
        """The few archived tasks that are most like this operator, best first. None if none is like it."""

    def learn(self, evidence: Evidence) -> list[str]:
        """Write, extend or flag cards and return their ids. Learning from one run twice changes nothing."""


class Recorder(Protocol):
    def phase(self, record: PhaseRecord) -> None:
        """Called when a phase starts, when it has progress to report and when it ends."""
