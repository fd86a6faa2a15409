"""A Theta model, a micro-price feature, a mutual-information selector and a Kraken reader."""

from lobforecast.plugin import hookimpl
from lobforecast_theta.information import MutualInformation
from lobforecast_theta.kraken import Kraken
from lobforecast_theta.micro_price import MicroPrice
from lobforecast_theta.theta import Theta

API_VERSION = 1


@hookimpl
def lobforecast_register():
    return [Theta, MicroPrice, MutualInformation, Kraken]
