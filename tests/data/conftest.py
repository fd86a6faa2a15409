import pytest

from lobforecast.data import ReadOptions, read


@pytest.fixture
def save(tmp_path):
    def save(content, name="prices.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def table(save):
    """Read a file with this content."""

    def table(content, name="prices.csv", **options):
        return read(save(content, name), ReadOptions(**options))

    return table
