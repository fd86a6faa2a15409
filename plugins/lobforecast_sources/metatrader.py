"""MetaTrader 5's tick exports, which leave out the side that did not change."""

from lobforecast.plugin import File, Raw, Reader, ReadOptions


class MetaTraderTicks(Reader):
    """MetaTrader 5's exported ticks."""

    name = "metatrader-ticks"

    @classmethod
    def claims(cls, file: File) -> bool:
        return {"<BID>", "<ASK>"} <= set(map(str.upper, file.columns))

    @classmethod
    def read(cls, file: File, options: ReadOptions) -> Raw:
        frame = file.frame.rename(str.upper)
        sides = [frame[side].forward_fill() for side in ("<BID>", "<ASK>")]
        return Raw(frame.with_columns(sides), notes=("An empty bid or ask repeats the last one.",))
