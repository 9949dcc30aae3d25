"""Learning from a trained scarpnet, which brings what ImageNet taught its backbone."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from scarpwatch_training.batches import Batch
from scarpwatch_training.networks.blocks import ConvNorm
from scarpwatch_training.networks.scarpnet import ScarpNet
from scarpwatch_training.networks.yolo.body import NECK_WIDTHS, Features

# Paired, in order, with the student's last three stages and its first two levels.
TAUGHT_LAYERS = {
    "backbone.blocks.1": 64,
    "backbone.blocks.2": 96,
    "context": 128,
    "merge8": 48,
    "merge16": 96,
}
FEATURE_WEIGHT = 2.5
MAP_WEIGHT = 10.0


class Distillation(nn.Module):
    def __init__(self, teacher: ScarpNet, stage_widths: tuple[int, ...]) -> None:
        super().__init__()
        self.teacher = teacher.eval().requires_grad_(False)
        for block in teacher.modules():
            if isinstance(block, ConvNorm):
                block.conv = fuse_conv_bn_eval(block.conv, block.bn)
                block.add_module("bn", nn.Identity())
        widths = zip((*stage_widths[1:], *NECK_WIDTHS[:2]), TAUGHT_LAYERS.values(), strict=True)
        self.adapters = nn.ModuleList(nn.Conv2d(ours, theirs, 1) for ours, theirs in widths)
        self.map = nn.Conv2d(NECK_WIDTHS[0], 1, 1)
        self.map.bias = nn.Parameter(torch.tensor([-3.0]))

    def forward(self, features: Features, batch: Batch) -> dict[str, Tensor]:
        lessons, probability = self._ask_teacher(batch.images)
        learners = [*features.stages[1:], *features.levels[:2]]
        errors = [
            functional.mse_loss(adapt(learner).float(), lesson)
            for adapt, learner, lesson in zip(self.adapters, learners, lessons, strict=True)
        ]
        cover = functional.avg_pool2d((batch.instances > 0).float()[:, None], 8)
        target = torch.lerp(
            functional.avg_pool2d(probability, 2), cover, 0.6 * batch.counted(8)[:, None]
        )
        drawn = self.map(features.levels[0]).float()
        return {
            "taught features": FEATURE_WEIGHT * torch.stack(errors).sum(),
            "taught map": MAP_WEIGHT * functional.binary_cross_entropy_with_logits(drawn, target),
        }

    @torch.no_grad()
    def _ask_teacher(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        """Its features, with every channel standardised, and its probability map."""
        seen: dict[nn.Module, Tensor] = {}
        layers = [self.teacher.get_submodule(name) for name in TAUGHT_LAYERS]
        hooks = [
            layer.register_forward_hook(lambda module, _, output: seen.update({module: output}))
            for layer in layers
        ]
        probability = self.teacher(images)[0]
        for hook in hooks:
            hook.remove()
        lessons = [
            functional.batch_norm(seen[layer].float(), None, None, training=True, eps=0.01)
            for layer in layers
        ]
        return lessons, probability.float()
