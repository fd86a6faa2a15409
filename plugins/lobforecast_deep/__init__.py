"""Neural networks over a window of rows, trained with PyTorch Lightning."""

from lobforecast.plugin import Plugin, hookimpl
from lobforecast_deep.models import BiLstm, Cnn, CnnBiLstm, CnnLstm, Gru, Lstm, Mlp
from lobforecast_deep.network import WindowNetwork

__all__ = ["BiLstm", "Cnn", "CnnBiLstm", "CnnLstm", "Gru", "Lstm", "Mlp", "WindowNetwork"]


@hookimpl
def lobforecast_register() -> list[type[Plugin]]:
    return [Mlp, Cnn, Lstm, Gru, BiLstm, CnnLstm, CnnBiLstm]
