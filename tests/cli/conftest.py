import pytest

from glbackend.cli import _progress


@pytest.fixture(autouse=True)
def no_progress_line(monkeypatch):
    """On a slow machine it would come among the lines that these tests count."""
    monkeypatch.setattr(_progress, "PATIENCE", 1000)
