"""The pixels of a DICOM file as a viewer shows them. Nothing else of the file is passed on."""

import io
import zlib
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ...errors import InputError, Unavailable
from .burned_in import mark_burned_in

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image
    from pydicom import Dataset

MARK_END = 132
"""How much of a file `is_dicom` needs."""
_PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_SCALES = ("RescaleSlope", "RescaleIntercept", "WindowCenter", "WindowWidth", "VOILUTFunction")
_DEFLATED = b"1.2.840.10008.1.2.1.99"
_MAX_INFLATED = 400_000_000


def is_dicom(content: bytes) -> bool:
    return content[MARK_END - 4 : MARK_END] == b"DICM"


def dicom_picture(
    content: bytes, where: str, check_size: Callable[[int, int], None], remark: Callable[[str], object]
) -> "Image.Image":
    """8-bit RGB."""
    if find_spec("pydicom") is None:
        raise Unavailable(f"{where} is a DICOM file, which needs pydicom. Run: pip install pydicom")
    import numpy as np
    from PIL import Image
    from pydicom import dcmread
    from pydicom.pixels import apply_color_lut, as_pixel_options

    from .dicom_codecs import decoder_of

    _check_inflated_size(content, where)
    header = dcmread(io.BytesIO(content))
    if not any(name in header for name in _PIXELS):
        if not header or "Rows" in header:
            raise ValueError("its pixels are missing or cut short")
        raise InputError(f"{where} is a DICOM file without an image, such as a report or a plan. Move it away.")
    if missing := [name for name in ("Rows", "Columns", "PhotometricInterpretation") if not header.get(name)]:
        raise ValueError(f"its header has no {missing[0]}")
    check_size(header.Columns, header.Rows)
    frames = int(header.get("NumberOfFrames") or 1)
    frame = frames // 2
    try:
        decoder = decoder_of(syntax := header.file_meta.TransferSyntaxUID)
    except NotImplementedError:
        raise InputError(f"{where} is stored as {syntax.name}, which is not read. Save one frame as PNG.") from None
    values, _ = decoder.as_array(header, index=frame, **as_pixel_options(header))
    if frames > 1:
        remark(f"{where} (frame {frame + 1} of {frames})")
    if header.PhotometricInterpretation == "PALETTE COLOR":
        values = apply_color_lut(values, header)[..., :3]
        black, white = 0.0, float(np.iinfo(values.dtype).max)
    elif values.ndim == 3:
        black, white = 0, 2**header.BitsStored - 1
    else:
        _take_scales_of_frame(header, frame)
        values, black, white = _grey(values, header)
    tones = np.rint((values.astype(np.float64) - black) * (255 / (white - black or 1))).clip(0, 255).astype(np.uint8)
    image = Image.fromarray(tones).convert("RGB")
    if str(header.get("BurnedInAnnotation")).strip().upper() == "YES":
        mark_burned_in(image, where)
    return image


def _check_inflated_size(content: bytes, where: str) -> None:
    """pydicom inflates a whole file before its size can be asked."""
    start = MARK_END + 12 + int.from_bytes(content[MARK_END + 8 : MARK_END + 12], "little")
    if _DEFLATED in content[MARK_END:start]:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        if len(inflater.decompress(content[start:], _MAX_INFLATED)) == _MAX_INFLATED:
            raise InputError(f"{where} is over {_MAX_INFLATED / 1e6:.0f} MB inflated. Save one frame of it.")


def _take_scales_of_frame(header: "Dataset", frame: int) -> None:
    """An enhanced CT or MR file keeps its rescale and window in functional groups, where pydicom does not look."""
    own = header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    for group in [*header.get("SharedFunctionalGroupsSequence", []), *own]:
        for item in [*group.get("PixelValueTransformationSequence", []), *group.get("FrameVOILUTSequence", [])]:
            header.update({item[name].tag: item[name] for name in _SCALES if name in item})
    for name in _SCALES:
        if name in header and header[name].is_empty:
            del header[name]


def _grey(stored: "np.ndarray", header: "Dataset") -> tuple["np.ndarray", float, float]:
    """The values after the rescale and the first window, and which of them are black and white."""
    import numpy as np
    from pydicom.pixels import apply_modality_lut, apply_voi_lut

    values = apply_modality_lut(stored, header)
    if tables := header.get("VOILUTSequence"):
        values, ends = apply_voi_lut(np.rint(values).astype(int), header), (0, 2 ** tables[0].LUTDescriptor[2] - 1)
    elif "WindowCenter" in header and "WindowWidth" in header:
        with np.errstate(over="ignore"):
            values, ends = apply_voi_lut(values, header), tuple(apply_voi_lut(np.array([-np.inf, np.inf]), header))
    elif header.get("BitsStored") == 8 and values.dtype == np.uint8:
        ends = 0, 255
    else:
        values = np.nan_to_num(values, posinf=0, neginf=0)
        ends = values.min(), values.max()
    is_inverted = header.PhotometricInterpretation == "MONOCHROME1" or header.get("PresentationLUTShape") == "INVERSE"
    black, white = map(float, ends[::-1] if is_inverted else ends)
    return values, black, white
