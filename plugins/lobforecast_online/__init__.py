"""Models that learn from each order-book event, and the features of the ALPE paper."""

from lobforecast.plugin import Plugin, hookimpl
from lobforecast_online.alpe import Alpe
from lobforecast_online.booknet import BookNet
from lobforecast_online.features import LobExtended, LobSimple
from lobforecast_online.learner import OnlineLearner
from lobforecast_online.rbfnn import Rbfnn
from lobforecast_online.rls import Rls

__all__ = ["OnlineLearner"]


@hookimpl
def lobforecast_register() -> list[type[Plugin]]:
    return [Alpe, BookNet, Rls, Rbfnn, LobSimple, LobExtended]
