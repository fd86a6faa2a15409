import re

from lobforecast.plugin import Raw, Reader

_NAME = re.compile(r"([A-Z0-9]+)_(?:1|5|15|30|60|240|720|1440)\.csv")  # the pair, then minutes
_COLUMNS = ("timestamp", "open", "high", "low", "close", "volume", "trades")
_UNNAMED = [f"column_{number + 1}" for number in range(len(_COLUMNS))]


class Kraken(Reader):
    """Kraken's OHLCVT downloads, such as XBTUSD_60.csv."""

    name = "kraken"

    @classmethod
    def claims(cls, file):
        return bool(_NAME.fullmatch(file.name)) and file.columns == _UNNAMED

    @classmethod
    def read(cls, file, options):
        frame = file.frame.rename(dict(zip(_UNNAMED, _COLUMNS, strict=True)))
        return Raw(frame, name=file.name.removesuffix(".csv"))
