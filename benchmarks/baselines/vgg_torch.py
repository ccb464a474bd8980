"""fc2 of JPEG files in PyTorch, channels last. Its speed does not depend on the weights."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from throughput import measure_throughput
from torch import nn

layers, channels = [], 3
for filters, depth in (64, 2), (128, 2), (256, 3), (512, 3), (512, 3):
    for _ in range(depth):
        layers += [nn.Conv2d(channels, filters, 3, padding=1), nn.ReLU(inplace=True)]
        channels = filters
    layers.append(nn.MaxPool2d(2))
layers += [nn.Flatten(), nn.Linear(25088, 4096), nn.ReLU(), nn.Linear(4096, 4096), nn.ReLU()]
network = nn.Sequential(*layers).to(memory_format=torch.channels_last)
photos = sorted(Path(sys.argv[1]).iterdir())[:32]


@torch.inference_mode()
def compute_features() -> None:
    images = np.array([ImageOps.fit(Image.open(p).convert("RGB"), (224, 224)) for p in photos])
    for batch in torch.from_numpy(images).permute(0, 3, 1, 2).split(8):
        network(batch.to(dtype) / 255)


rates = {}
# Without AVX-512, bfloat16 takes minutes.
has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
for dtype in [torch.float32, torch.bfloat16] if has_avx512 else [torch.float32]:
    network.to(dtype)
    rates |= measure_throughput(
        {f"PyTorch, {str(dtype).removeprefix('torch.')}": (compute_features, len(photos))}
    )
print(json.dumps(rates))
