"""The layers that torch lacks. Imported late, since torch is slow to load."""

import torch
from torch import nn


class Convolution(nn.Module):
    """Conv1D, ReLU and max-pooling by 2, over windows x rows x channels."""

    def __init__(self, channels: int, filters: int, kernel: int) -> None:
        super().__init__()
        self.convolve = nn.Conv1d(channels, filters, kernel)

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        found = self.convolve(windows.transpose(1, 2)).relu()
        # Pooling drops an odd row out: let that be the oldest, not the newest.
        return nn.functional.max_pool1d(found[..., found.shape[-1] % 2 :], 2).transpose(1, 2)


class FinalState(nn.Module):
    """A recurrent module's state once it has read the whole window, in each direction."""

    def __init__(self, recurrent: nn.RNNBase) -> None:
        super().__init__()
        self.recurrent = recurrent

    def forward(self, windows: torch.Tensor) -> torch.Tensor:
        states, units = self.recurrent(windows)[0], self.recurrent.hidden_size
        return torch.cat([states[:, -1, :units], states[:, 0, units:]], dim=1)
