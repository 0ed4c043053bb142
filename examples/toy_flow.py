"""Flow matching (Eq. 6) for the examples' small networks."""

import torch
from torch import Tensor, nn


class MLP(nn.Module):
    def __init__(self, size: int, width: int = 128) -> None:
        super().__init__()
        layers = [nn.Linear(size + 8, width), nn.SiLU()]
        for _ in range(2):
            layers += [nn.Linear(width, width), nn.SiLU()]
        self.layers = nn.Sequential(*layers, nn.Linear(width, size))

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        angles = t.reshape(-1, 1).expand(len(x), 1) * torch.tensor([1.0, 2, 4, 8])
        return self.layers(torch.cat([x.flatten(1), angles.sin(), angles.cos()], 1)).view_as(x)


def train(network: nn.Module, data: Tensor, steps: int, batch: int = 256) -> nn.Module:
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 4e-3, total_steps=steps, pct_start=0.1
    )
    for _ in range(steps):
        x = data[torch.randint(len(data), (batch,))]
        noise, t = torch.randn_like(x), torch.rand(batch, *[1] * (x.ndim - 1))
        nn.functional.mse_loss(network(noise.lerp(x, t), t), x - noise).backward()
        optimiser.step()
        optimiser.zero_grad()
        schedule.step()
    return network.requires_grad_(False)
