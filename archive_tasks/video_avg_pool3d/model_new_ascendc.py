"""`ModelNew` takes the arguments and weights of `Model` in model.py, and calls torch.ops.opwright.video_avg_pool3d.

First `pip install ./kernel`. It needs torch and torch_npu. Without an NPU, run under `opwright emulate`.
"""

import sys
from pathlib import Path

import torch
from opwright_video_avg_pool3d.host import BUILD, attribute, layers, load_module

FOLDER = Path(__file__).resolve().parent
if BUILD != "6e09687da0a1fdd8":
    raise ImportError(f"The opwright_video_avg_pool3d that is installed is another operator's. Install {FOLDER / 'kernel'}.")
if str(FOLDER) not in sys.path:
    sys.path.append(str(FOLDER))
Model = load_module(FOLDER / "model.py").Model


class ModelNew(Model):
    def forward(self, clip):
        return torch.ops.opwright.video_avg_pool3d(
            clip,
            attribute(self, 'pool.kernel_size'),
            attribute(self, 'pool.stride'),
            attribute(self, 'pool.padding'),
            attribute(self, 'pool.ceil_mode'),
            attribute(self, 'pool.count_include_pad'),
            attribute(self, 'pool.divisor_override'),
            layers(self),
        )
