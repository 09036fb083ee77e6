"""Real accelerators and the vendor's tools. Only `accelerator` and `npu` import torch; docs/npu.md is the manual."""
