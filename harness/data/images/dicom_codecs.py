"""A decoding plug-in for pydicom, on imagecodecs.

pydicom's usual decoder of lossless and 12-bit JPEG is under the GPL. And with one decoder, the pixels do not depend on
which others are installed.
"""

import struct
from functools import cache
from typing import Any

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import Decoder, DecodeRunner

_SYNTAXES = (*uid.JPEGTransferSyntaxes, *uid.JPEGLSTransferSyntaxes, *uid.JPEG2000TransferSyntaxes)
_JPEG_2000_START, _JPEG_END = b"\xff\x4f\xff\x51", b"\xff\xd9"


@cache
def decoder_of(syntax: uid.UID) -> Decoder:
    if syntax not in _SYNTAXES:
        return get_decoder(syntax)
    decoder = Decoder(syntax)
    decoder.add_plugin("imagecodecs", (__name__, "decode_frame"))
    return decoder


def is_available(syntax: str) -> bool:
    return syntax in _SYNTAXES


def decode_frame(frame: bytes, runner: DecodeRunner) -> bytes:
    """The stored values, whose colours pydicom converts."""
    # A frame that is larger than the header says does not fit, and so is refused before it is decoded.
    room: Any = bytearray(runner.rows * runner.columns * runner.samples_per_pixel * 2)
    if runner.transfer_syntax in uid.JPEG2000TransferSyntaxes:
        values = _jpeg_2000(frame, runner)
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(frame, out=room)
    elif _JPEG_END not in frame:
        raise ValueError("the frame is cut short")
    else:
        colours = "RGB" if runner.samples_per_pixel == 3 else None
        values = imagecodecs.jpeg8_decode(frame, colorspace=colours, outcolorspace=colours, out=room)
    if values.shape[:2] != (runner.rows, runner.columns):
        raise ValueError("the frame's size is not the header's")
    runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * values.itemsize)
    return values.tobytes()


def _jpeg_2000(frame: bytes, runner: DecodeRunner) -> np.ndarray:
    right, bottom, left, top = struct.unpack_from(">4I", frame, frame.index(_JPEG_2000_START) + 8)
    if (bottom - top, right - left) != (runner.rows, runner.columns):
        raise ValueError("the frame's size is not the header's")
    if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
        runner.set_option("photometric_interpretation", "RGB")
    return imagecodecs.jpeg2k_decode(frame)
