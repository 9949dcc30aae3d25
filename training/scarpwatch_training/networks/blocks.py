"""Small blocks that networks share."""

from torch import Tensor, nn


class ConvNorm(nn.Module):
    """Convolution, batch normalisation and, unless `linear`, ReLU."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        groups: int = 1,
        linear: bool = False,
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(
            inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False
        )
        self.bn = nn.BatchNorm2d(outputs)
        self.linear = linear

    def forward(self, features: Tensor) -> Tensor:
        normalised: Tensor = self.bn(self.conv(features))
        return normalised if self.linear else normalised.relu_()


def separable(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        ConvNorm(inputs, inputs, kernel, groups=inputs, linear=True), ConvNorm(inputs, outputs)
    )
