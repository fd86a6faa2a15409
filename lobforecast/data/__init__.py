"""From files, frames and dataset names to cleaned tables."""

from lobforecast.data.reading import read, read_many
from lobforecast.data.vocabulary import tidy
from lobforecast.plugin import ReadOptions, Table

__all__ = ["ReadOptions", "Table", "read", "read_many", "tidy"]
