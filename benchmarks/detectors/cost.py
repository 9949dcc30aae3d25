"""Parameters, and GFLOPs at 640 px: two for each multiply-add of a convolution or a product."""

import torch
from torch.utils.flop_counter import FlopCounterMode

from scarpwatch_training.networks import build_network

NETWORKS = [
    "yolov8n",
    "yolov8n-seg",
    "yolov8n+pconv",
    "yolov8n+pconv+attention",
    "yolo11n",
    "yolo11n-seg",
    *(f"yolo11n-seg+safm-p{level}" for level in (3, 4, 5)),
]

print("| network | parameters | GFLOPs |\n| --- | --- | --- |")
for name in NETWORKS:
    network = build_network(name).eval().to("meta")
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 3, 640, 640, device="meta"))
    count = sum(parameter.numel() for parameter in network.parameters())
    print(f"| `{name}` | {count / 1e6:.2f} M | {counter.get_total_flops() / 1e9:.2f} |")
