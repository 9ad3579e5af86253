"""Shows tensors: in a window, or with no display, in a PNG or GIF file."""

from .canvas import Canvas
from .command import open_canvas, parser, positive
from .recording import Recording
from .window import Window, show

__all__ = ["Canvas", "Recording", "Window", "open_canvas", "parser", "positive", "show"]
