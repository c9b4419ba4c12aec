"""From a DICOM file's stored values to 8-bit tones, by the formulas of the standard (PS3.3, C.7.6.3 and C.11).

pydicom has functions for these steps, but they misread several valid kinds of lookup table. See `is_beyond_pydicom`.
"""

from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut

_COLOURS = ("Red", "Green", "Blue")
_PADDINGS = [
    ("PixelPaddingValue", "PixelPaddingRangeLimit"),
    ("FloatPixelPaddingValue", "FloatPixelPaddingRangeLimit"),
    ("DoubleFloatPixelPaddingValue", "DoubleFloatPixelPaddingRangeLimit"),
]
_WORD = 2**16


def tones_of(stored: np.ndarray, header: Dataset) -> np.ndarray:
    """8-bit grey or colour."""
    if header.PhotometricInterpretation == "PALETTE COLOR":
        return _from_palette(stored, header)
    if stored.ndim == 3:
        return _between(stored, 0, 2**header.BitsStored - 1)
    return _grey(stored, header)


def is_beyond_pydicom(header: Dataset) -> bool:
    """Whether pydicom's own functions would give this file other tones."""
    if header.get("PhotometricInterpretation") == "PALETTE COLOR":
        tables = _palette(header)
        return bool(tables) and _is_8_bit(tables) and (tables[0].itemsize > 1 or len(tables[0]) > 256)
    if ("RescaleSlope" in header) != ("RescaleIntercept" in header) and _rescale(header) != (1, 0):
        return True
    if tables := header.get("VOILUTSequence"):
        entries, first, bits = tables[0].LUTDescriptor
        return (bits == 8 and (entries % _WORD or _WORD) > 256) or _first_input(first, header) != first
    has_padding = any(header.get(name) is not None for name, _ in _PADDINGS)
    return has_padding and _window(header) is None and header.get("BitsStored") != 8


def _between(values: np.ndarray, black: float, white: float) -> np.ndarray:
    scaled = (values.astype(np.float64) - black) * (255 / (float(white) - black or 1))
    return np.rint(np.nan_to_num(scaled)).clip(0, 255).astype(np.uint8)


def _grey(stored: np.ndarray, header: Dataset) -> np.ndarray:
    """The file's first table or window says what is black and white. Without one, its least and greatest values do."""
    values, padding = _in_real_units(stored, header), None
    if tables := header.get("VOILUTSequence"):
        _, first, bits = tables[0].LUTDescriptor
        table = _entries(tables[0].LUTData, tables[0].LUTDescriptor, header)
        values = _look_up(np.rint(values), table, _first_input(first, header))
        ends = 0.0, 2.0 ** max(bits, int(table.max()).bit_length()) - 1
    elif window := _window(header):
        values, ends = _windowed(values, *window, header.get("VOILUTFunction", "LINEAR").upper()), (0, 1)
    elif header.get("BitsStored") == 8 and values.dtype == np.uint8:
        ends = 0, 255
    else:
        values, padding = np.nan_to_num(values, posinf=0, neginf=0), _padding(stored, header)
        shown = values if padding.all() else values[~padding]
        ends = float(shown.min()), float(shown.max())
    is_inverted = header.PhotometricInterpretation == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE"
    tones = _between(values, *(ends[::-1] if is_inverted else ends))
    if padding is not None:
        tones[padding] = 0
    return tones


def _in_real_units(stored: np.ndarray, header: Dataset) -> np.ndarray:
    """Such as Hounsfield units."""
    if tables := header.get("ModalityLUTSequence"):
        descriptor = tables[0].LUTDescriptor
        first = _signed(descriptor[1]) if stored.dtype.kind == "i" else descriptor[1]
        return _look_up(stored, _entries(tables[0].LUTData, descriptor, header), first)
    if ("RescaleSlope" in header and "RescaleIntercept" in header) or _rescale(header) != (1, 0):
        slope, intercept = _rescale(header)
        return stored.astype(np.float64) * slope + intercept
    return stored


def _rescale(header: Dataset) -> tuple[float, float]:
    return float(header.get("RescaleSlope", 1)), float(header.get("RescaleIntercept", 0))


def _window(header: Dataset) -> tuple[float, float] | None:
    """The centre and the width of the first. Some scanners write a width of 0 for none."""
    given = [header.get("WindowCenter"), header.get("WindowWidth")]
    if None in given:
        return None
    centre, width = (float(each[0] if isinstance(each, MultiValue) else each) for each in given)
    return (centre, width) if width > 0 else None


def _windowed(values: np.ndarray, centre: float, width: float, function: str) -> np.ndarray:
    """From 0 to 1."""
    values = values.astype(np.float64)
    if function == "SIGMOID":
        return (1 + np.tanh(2 * (values - centre) / width)) / 2
    # LINEAR is meant for whole numbers, and has no meaning for a narrower window.
    if function != "LINEAR_EXACT" and width >= 1:
        centre, width = centre - 0.5, width - 1
    return ((values - centre) / width + 0.5).clip(0, 1) if width else values > centre


def _padding(stored: np.ndarray, header: Dataset) -> np.ndarray:
    """Where the scanner filled the rectangle with a value that is no measurement."""
    for value, limit in _PADDINGS:
        if header.get(value) is not None:
            other_end = header.get(value) if header.get(limit) is None else header.get(limit)
            # The cast mends -2000 that was written as 63536.
            ends = np.array([header.get(value), other_end]).astype(stored.dtype)
            return (ends.min() <= stored) & (stored <= ends.max())
    return np.zeros(stored.shape, bool)


def _first_input(first: int, header: Dataset) -> int:
    """The value that a VOI table starts at. It is signed wherever real units can be negative, which pydicom misses."""
    can_be_negative = header.get("PixelRepresentation") == 1 or min(_rescale(header)) < 0
    return _signed(first) if can_be_negative and not header.get("ModalityLUTSequence") else first


def _signed(word: int) -> int:
    return word - _WORD if word >= _WORD // 2 else word


def _entries(data: Any, descriptor: list[int], header: Dataset) -> np.ndarray:
    """A table is a list of words or their bytes, and its 8-bit entries may take a word each or share one."""
    count = descriptor[0] % _WORD or _WORD
    order = "<" if header.file_meta.TransferSyntaxUID.is_little_endian else ">"
    words = np.frombuffer(data, f"{order}u2") if isinstance(data, bytes) else np.array(data, ndmin=1)
    words = words.astype("<u2")
    entries = words if len(words) >= count else words.view("u1")
    if len(entries) < count:
        raise ValueError("its lookup table is cut short")
    return entries[:count]


def _look_up(values: np.ndarray, table: np.ndarray, first: int) -> np.ndarray:
    """Values beyond either end get the entry at that end."""
    return table[(values.astype(np.int64) - first).clip(0, len(table) - 1)]


def _palette(header: Dataset) -> list[np.ndarray]:
    """A table a colour. Empty where the file describes them by segments."""
    if "RedPaletteColorLookupTableData" not in header:
        return []
    descriptor = header.RedPaletteColorLookupTableDescriptor
    return [_entries(header.get(f"{colour}PaletteColorLookupTableData"), descriptor, header) for colour in _COLOURS]


def _is_8_bit(tables: list[np.ndarray]) -> bool:
    """By the entries, since writers disagree on what the descriptor says of 8 bits that take a word."""
    return bool(np.max(tables) < 256)


def _from_palette(stored: np.ndarray, header: Dataset) -> np.ndarray:
    if not (tables := _palette(header)):
        colours = apply_color_lut(stored, header)[..., :3]
        return _between(colours, 0, np.iinfo(colours.dtype).max)
    first = header.RedPaletteColorLookupTableDescriptor[1]
    colours = np.stack([_look_up(stored, table, first) for table in tables], axis=-1)
    return _between(colours, 0, 255 if _is_8_bit(tables) else _WORD - 1)
