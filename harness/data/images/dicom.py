"""The picture of a DICOM file as a viewer shows it. No field of the header is passed on."""

import io
import zlib
from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING

from ...errors import InputError, Unavailable
from .burned_in import mark_burned_in

if TYPE_CHECKING:
    from PIL import Image
    from pydicom import Dataset

MARK_END = 132
"""How much of a file `is_dicom` needs."""
_PIXELS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_SCALES = ("RescaleSlope", "RescaleIntercept", "WindowCenter", "WindowWidth", "VOILUTFunction")
_TABLES = ("ModalityLUTSequence", "VOILUTSequence")
_PIXEL_SHAPES = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio")
_MACROS = ("PixelValueTransformationSequence", "FrameVOILUTSequence", "PixelMeasuresSequence")
# Files with pixels that are no picture of the patient: what each is, by its modality and by its SOP class.
_NO_PICTURES = {
    "an RT dose": ("RTDOSE", "1.2.840.10008.5.1.4.1.1.481.2"),
    "a segmentation": ("SEG", "1.2.840.10008.5.1.4.1.1.66.4"),
}
_NEARLY_SQUARE = 1.02
_DEFLATED = b"1.2.840.10008.1.2.1.99"
_MAX_INFLATED = 400_000_000


def is_dicom(content: bytes) -> bool:
    return content[MARK_END - 4 : MARK_END] == b"DICM"


def dicom_picture(
    content: bytes, where: str, check_size: Callable[[int, int], None], remark: Callable[[str], object]
) -> "Image.Image":
    """8-bit RGB with square pixels. Of several frames it is the middle one, which `remark` is told."""
    header = _read(content, where)
    from PIL import Image
    from pydicom.pixels import as_pixel_options

    from .dicom_codecs import decoder_of
    from .dicom_tones import tones_of

    _check_is_picture(header, where)
    frame, frames = _shown_frame(header)
    _take_settings_of_frame(header, frame)
    size = _size_in_square_pixels(header)
    check_size(*size)
    try:
        decoder = decoder_of(syntax := header.file_meta.TransferSyntaxUID)
    except NotImplementedError:
        raise InputError(f"{where} is stored as {syntax.name}, which is not read. Save one frame as PNG.") from None
    stored, _ = decoder.as_array(header, index=frame, **as_pixel_options(header))
    if frames > 1:
        remark(f"{where} (frame {frame + 1} of {frames})")
    image = Image.fromarray(tones_of(stored, header)).resize(size, Image.Resampling.BILINEAR).convert("RGB")
    if str(header.get("BurnedInAnnotation")).strip().upper() == "YES":
        mark_burned_in(image, where)
    return image


def differs_from_pydicom(content: bytes, where: str) -> bool:
    """Whether the picture is not the one that pydicom's usual calls give, with the frame's rescale and window."""
    header = _read(content, where, stop_before_pixels=True)
    from .dicom_tones import is_beyond_pydicom

    own_tables = [header.get(name) for name in _TABLES]
    _take_settings_of_frame(header, _shown_frame(header)[0])
    return (
        own_tables != [header.get(name) for name in _TABLES]
        or _size_in_square_pixels(header) != (header.Columns, header.Rows)
        or is_beyond_pydicom(header)
    )


def _read(content: bytes, where: str, stop_before_pixels: bool = False) -> "Dataset":
    if find_spec("pydicom") is None:
        raise Unavailable(f"{where} is a DICOM file, which needs pydicom. Run: pip install pydicom")
    from pydicom import dcmread

    # pydicom inflates a whole file before its size can be asked.
    start = MARK_END + 12 + int.from_bytes(content[MARK_END + 8 : MARK_END + 12], "little")
    if _DEFLATED in content[MARK_END:start]:
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        if len(inflater.decompress(content[start:], _MAX_INFLATED)) == _MAX_INFLATED:
            raise InputError(f"{where} is over {_MAX_INFLATED / 1e6:.0f} MB inflated. Save one frame of it.")
    return dcmread(io.BytesIO(content), stop_before_pixels=stop_before_pixels)


def _check_is_picture(header: "Dataset", where: str) -> None:
    for kind, (modality, sop_class) in _NO_PICTURES.items():
        if header.get("Modality") == modality or header.get("SOPClassUID") == sop_class:
            raise InputError(f"{where} is a DICOM file without an image: it holds {kind}. Move it away.")
    if not any(name in header for name in _PIXELS):
        if not header or "Rows" in header:
            raise ValueError("its pixels are missing or cut short")
        raise InputError(f"{where} is a DICOM file without an image, such as a report or a plan. Move it away.")
    if missing := [name for name in ("Rows", "Columns", "PhotometricInterpretation") if not header.get(name)]:
        raise ValueError(f"its header has no {missing[0]}")


def _shown_frame(header: "Dataset") -> tuple[int, int]:
    """Its index, and the number of frames."""
    frames = int(header.get("NumberOfFrames") or 1)
    return frames // 2, frames


def _take_settings_of_frame(header: "Dataset", frame: int) -> None:
    """An enhanced file keeps them in functional groups. They are moved to where other files have them."""
    own = header.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    names = (*_SCALES, *_TABLES, *_PIXEL_SHAPES)
    for group in [*header.get("SharedFunctionalGroupsSequence", []), *own]:
        for item in (item for macro in _MACROS for item in group.get(macro, [])):
            header.update({item[name].tag: item[name] for name in names if name in item})
    for name in names:
        if name in header and header[name].is_empty:
            del header[name]


def _size_in_square_pixels(header: "Dataset") -> tuple[int, int]:
    """The width and the height, of which one is stretched where a pixel is not square."""
    shapes = (header[name].value for name in _PIXEL_SHAPES if name in header and header[name].VM == 2)
    tall, wide = next((shape for shape in shapes if all(shape) and min(shape) > 0), (1, 1))
    if tall / wide > _NEARLY_SQUARE:
        return header.Columns, round(header.Rows * tall / wide)
    if wide / tall > _NEARLY_SQUARE:
        return round(header.Columns * wide / tall), header.Rows
    return header.Columns, header.Rows
