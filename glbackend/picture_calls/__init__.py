"""What a function does to a picture, as a list of kernel calls, for `tiled` and `export_mpv`."""

from .functions import PictureFunction, picture_function
from .recording import KernelCall, PictureRecord, Refusal, record_calls, without_repeats

__all__ = [
    "KernelCall",
    "PictureFunction",
    "PictureRecord",
    "Refusal",
    "picture_function",
    "record_calls",
    "without_repeats",
]
