"""The plain data that the generator's stages, its jobs and the web app exchange.

Jobs run untrusted code, so whatever they return is decoded into these types, which validates it.
"""

from generator.contract.designs import Design, KernelDesign, OnChipBuffer, Schedule
from generator.contract.failures import (
    BadInputKind,
    Failure,
    FailureError,
    FailureKind,
    Hazard,
    KernelFinding,
    Pipe,
    Side,
)
from generator.contract.knowledge import CardNote, Cards, Evidence, Knowledge, Observation, SimilarTask
from generator.contract.requests import Device, Profile, Request
from generator.contract.results import PhaseRecord, Recorder, Result
from generator.contract.times import (
    MAX_SPANS,
    Amount,
    CaseTiming,
    Resource,
    RooflinePoint,
    Span,
    TimedPipe,
    Timeline,
    Timing,
    Track,
)
from generator.contract.verdicts import CaseCounts, CaseVerdict, Precision, VendorBuild, Walk, WalkGap
from generator.contract.vocabulary import (
    Author,
    DesignPath,
    Digest,
    Dtype,
    Executor,
    Family,
    Paradigm,
    Soc,
    Status,
    Target,
    TimingMethod,
)

__all__ = [
    "MAX_SPANS",
    "Amount",
    "Author",
    "BadInputKind",
    "CardNote",
    "Cards",
    "CaseCounts",
    "CaseTiming",
    "CaseVerdict",
    "Design",
    "DesignPath",
    "Device",
    "Digest",
    "Dtype",
    "Evidence",
    "Executor",
    "Failure",
    "FailureError",
    "FailureKind",
    "Family",
    "Hazard",
    "KernelDesign",
    "KernelFinding",
    "Knowledge",
    "Observation",
    "OnChipBuffer",
    "Paradigm",
    "PhaseRecord",
    "Pipe",
    "Precision",
    "Profile",
    "Recorder",
    "Request",
    "Resource",
    "Result",
    "RooflinePoint",
    "Schedule",
    "Side",
    "SimilarTask",
    "Soc",
    "Span",
    "Status",
    "Target",
    "TimedPipe",
    "Timeline",
    "Timing",
    "TimingMethod",
    "Track",
    "VendorBuild",
    "Walk",
    "WalkGap",
]
