"""DICOM files, against pydicom's bundled samples and the standard's formulas."""

import hashlib
import io
import os
import random
import shutil
import warnings
import zipfile
import zlib
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from miniature import write_table
from mock_endpoint import serving
from PIL import Image
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi_lut

from harness import InputError
from harness.data.dataset import open_dataset
from harness.data.images.pictures import decode, is_beyond_pillow
from harness.store.workspace import Workspace

# Not pydicom.data's functions, which download the samples that are not bundled.
SAMPLES = Path(pydicom.__file__).parent / "data" / "test_files"
RAMP = np.arange(0, 4096, 64, dtype=np.uint16).reshape(8, 8)
SECRET = "Synthetic^Person"


def dicom(pixels=RAMP, kind="MONOCHROME2", bits=12, syntax=pydicom.uid.ExplicitVRLittleEndian, **fields):
    header = pydicom.Dataset()
    header.set_pixel_data(pixels, kind, bits)
    header.update({"SOPClassUID": pydicom.uid.SecondaryCaptureImageStorage, "PatientName": SECRET, **fields})
    header.file_meta.TransferSyntaxUID = syntax
    content = io.BytesIO()
    header.save_as(content, enforce_file_format=True)
    return content.getvalue()


def items(**fields):
    item = pydicom.Dataset()
    item.update(fields)
    return [item]


def documented(path):
    """The pipeline of pydicom's guide, on the middle frame."""
    with warnings.catch_warnings(action="ignore"):
        header = pydicom.dcmread(path)
        frames = int(header.get("NumberOfFrames") or 1)
        values = header.pixel_array[frames // 2] if frames > 1 else header.pixel_array
        if header.PhotometricInterpretation == "PALETTE COLOR":
            return apply_color_lut(values, header)
        return values if values.ndim == 3 else apply_voi_lut(apply_modality_lut(values, header), header)


def test_pydicoms_samples_look_as_its_pipeline_shows_them_or_are_refused():
    shown = 0
    for path in sorted(SAMPLES.glob("*.dcm")):
        if path.name.startswith(("rtdose", "badVR", "liver")):
            with pytest.raises(InputError, match=r"holds (an RT dose|a segmentation)"):
                decode(path.read_bytes(), path.name)
            continue
        try:
            expected = documented(path).astype(float)
        except Exception:
            if path.name == "JPEG-lossy.dcm":
                # pydicom's decoders refuse its scan header. The other file is its corrected copy.
                assert decode(path.read_bytes(), "") == decode((SAMPLES / "JPGExtended.dcm").read_bytes(), "")
                continue
            with pytest.raises(InputError, match=r"without an image|damaged \(\w|lacks the header"):
                decode(path.read_bytes(), path.name)
            continue
        image = decode(path.read_bytes(), path.name)
        if image.size != expected.shape[1::-1]:
            assert is_beyond_pillow(path.read_bytes())
            continue
        ours = np.asarray(image, float)[..., 0 if expected.ndim == 2 else slice(None)]
        slope, offset = np.polyfit(expected.ravel(), ours.ravel(), 1)
        # Decoders of lossy JPEG may round differently.
        syntax = pydicom.dcmread(path, stop_before_pixels=True).file_meta.TransferSyntaxUID
        allowed = 3.5 if syntax in (pydicom.uid.JPEGBaseline8Bit, pydicom.uid.JPEGExtended12Bit) else 1
        assert slope > 0 and abs(slope * expected + offset - ours).max() < allowed and np.ptp(ours) > 60, path.name
        assert not image.info
        shown += 1
    assert shown > 40


WINDOW = {"WindowCenter": 1000, "WindowWidth": 2001}
RESCALE = {"RescaleSlope": 2, "RescaleIntercept": -1024}
WINDOWED = ((2.0 * RAMP - 1024 - 999.5) / 2000 + 0.5).clip(0, 1)
TABLE = items(LUTDescriptor=[4096, 0, 12])
TABLE[0].add_new("LUTData", "OW", (np.arange(4096, dtype="<u2") // 2).tobytes())
GROUPS = {
    "SharedFunctionalGroupsSequence": items(PixelValueTransformationSequence=items(**RESCALE)),
    "PerFrameFunctionalGroupsSequence": items() + items(FrameVOILUTSequence=items(**WINDOW)) + items(),
}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, RAMP / RAMP.max()),
        ({"WindowCenter": None, "WindowWidth": None, "RescaleSlope": None, "RescaleIntercept": 0}, RAMP / RAMP.max()),
        ({"pixels": (RAMP // 32).astype(np.uint8), "bits": 8}, RAMP // 32 / 255),
        (WINDOW | RESCALE, WINDOWED),
        ({"WindowCenter": [1000, 9], "WindowWidth": [2001, 9], "kind": "MONOCHROME1"} | RESCALE, 1 - WINDOWED),
        ({"WindowCenter": 4096.5, "WindowWidth": 8193}, RAMP / 8192),
        ({"VOILUTFunction": "SIGMOID"} | WINDOW, 1 / (1 + np.exp(-4 * (RAMP - 1000.0) / 2001))),
        ({"VOILUTSequence": TABLE} | WINDOW, RAMP / 2 / 4095),
        ({"pixels": np.stack([0 * RAMP, RAMP, 0 * RAMP])} | GROUPS, WINDOWED),
    ],
)
def test_grey_follows_the_standard(given, expected):
    assert abs(np.asarray(decode(dicom(**given), "scan"))[..., 0] - 255 * expected).max() <= 0.51
    assert not is_beyond_pillow(dicom(**given))


def table(descriptor, entries):
    [item] = items()
    item.add_new("LUTDescriptor", "SS" if descriptor[1] < 0 else "US", descriptor)
    item.add_new("LUTData", "OW", entries.tobytes())
    return [item]


def with_elements(content, elements):
    """Elements whose type the dictionary leaves open."""
    header, changed = pydicom.dcmread(io.BytesIO(content)), io.BytesIO()
    for name, kind, value in elements:
        header.add_new(name, kind, value) if kind else header.pop(name)
    header.save_as(changed)
    return changed.getvalue()


def palette(entries, pixels, bits):
    names = [f"{colour}PaletteColorLookupTable" for colour in ("Red", "Green", "Blue")]
    elements = [(f"{name}Descriptor", "US", [len(entries), 0, 8]) for name in names]
    elements += [(f"{name}Data", "OW", entries.tobytes()) for name in names]
    return with_elements(dicom(pixels, "PALETTE COLOR", bits), elements)


def padded(kind, *elements):
    pixels = RAMP.astype(np.int16)
    pixels[0, :2] = -2000
    return with_elements(dicom(pixels, kind, 16), elements)


WORDS, BYTES = np.arange(4096, dtype="<u2"), (RAMP // 16).astype(np.uint8)
BODY = (RAMP - 128.0) / (RAMP.max() - 128)
FLOATS = [(name, None, None) for name in ("PixelData", "BitsStored", "HighBit", "PixelRepresentation")]
FLOATS += [("BitsAllocated", "US", 32), ("FloatPixelData", "OF", (RAMP / 8192).astype("<f4").tobytes())]
IMPLICIT = pydicom.uid.ImplicitVRLittleEndian
WRONG_IN_PYDICOM = {
    "8-bit table": (dicom(VOILUTSequence=table([4096, 0, 8], WORDS // 16)), BYTES / 255),
    "table from below 0": (
        dicom(syntax=IMPLICIT, RescaleSlope=1, RescaleIntercept=-1024, VOILUTSequence=table([4096, -1024, 12], WORDS)),
        RAMP / 4095,
    ),
    "table of a frame": (
        dicom(SharedFunctionalGroupsSequence=items(FrameVOILUTSequence=items(VOILUTSequence=TABLE))),
        RAMP / 2 / 4095,
    ),
    "intercept alone": (dicom(RescaleIntercept=-2048, WindowCenter=0, WindowWidth=4096), RAMP / 4095),
    "padding": (padded("MONOCHROME2", ("PixelPaddingValue", "SS", -2000)), BODY.clip(0)),
    "unsigned padding": (padded("MONOCHROME2", ("PixelPaddingValue", "US", 63536)), BODY.clip(0)),
    "padding range": (
        padded("MONOCHROME1", ("PixelPaddingValue", "SS", -1), ("PixelPaddingRangeLimit", "SS", -3000)),
        np.where(BODY < 0, 0, 1 - BODY),
    ),
    "8-bit palette in words": (palette(WORDS[:256], BYTES, 8), BYTES / 255),
    "long 8-bit palette": (palette((WORDS // 16).astype("u1"), RAMP, 12), BYTES / 255),
}
REFUSED_BY_PYDICOM = {
    "packed table": (dicom(BYTES, bits=8, VOILUTSequence=table([256, 0, 8], WORDS[:256].astype("u1"))), BYTES / 255),
    "12-bit modality table": (dicom(ModalityLUTSequence=table([4096, 0, 12], 4095 - WORDS)), 1 - RAMP / RAMP.max()),
    "floats in a window": (with_elements(dicom(WindowCenter=0.25, WindowWidth=0.5), FLOATS), RAMP / 4096),
    "window of no width": (dicom(WindowCenter=0, WindowWidth=0), RAMP / RAMP.max()),
}


@pytest.mark.parametrize("kind", WRONG_IN_PYDICOM | REFUSED_BY_PYDICOM)
def test_tables_padding_and_floats_follow_the_standard(kind):
    content, expected = (WRONG_IN_PYDICOM | REFUSED_BY_PYDICOM)[kind]
    assert abs(np.asarray(decode(content, "scan"))[..., 0] - 255 * expected).max() <= 0.51
    assert is_beyond_pillow(content) == (kind in WRONG_IN_PYDICOM)


@pytest.mark.parametrize(
    ("fields", "size"),
    [
        ({"PixelAspectRatio": [2, 1]}, (8, 16)),
        ({"PixelSpacing": [0.5, 1.5], "PixelAspectRatio": [1, 1]}, (24, 8)),
        ({"SharedFunctionalGroupsSequence": items(PixelMeasuresSequence=items(PixelSpacing=[2, 1]))}, (8, 16)),
        ({"ImagerPixelSpacing": [0.2, 0.199]}, (8, 8)),
        ({"PixelSpacing": [0, 0]}, (8, 8)),
    ],
)
def test_pixels_are_made_square(fields, size):
    assert decode(dicom(**fields), "scan").size == size and is_beyond_pillow(dicom(**fields)) == (size != (8, 8))


def test_a_marked_view_of_a_study_goes_to_no_server_without_the_flag(cli):
    Path("plain.IMA").write_bytes(dicom(BurnedInAnnotation="NO"))
    Path("named.IMA").write_bytes(dicom(BurnedInAnnotation="YES"))
    rows = [["one", "plain.IMA", "A ramp.", "test"], ["two", "plain.IMA;named.IMA", "A ramp.", "test"]]
    write_table("studies.csv", ["id", "images", "text", "split"], rows)
    with serving(lambda request: "A ramp.") as server:
        command = f"eval --data studies.csv --split test --metrics rouge1 --system served --model m --url {server.url}"
        said = " ".join(cli(*command.split(), status=2).err.split())
        assert "named.IMA" in said and "--allow-burned-in" in said and not server.requests
        cli(*command.split(), "--allow-burned-in")
        assert sorted(len(request.images) for request in server.requests) == [1, 2]


def packed(frame, syntax, **fields):
    header, content = pydicom.dcmread(io.BytesIO(dicom(**fields))), io.BytesIO()
    header.PixelData, header.file_meta.TransferSyntaxUID = pydicom.encaps.encapsulate([bytes(frame)]), syntax
    header.save_as(content)
    return content.getvalue()


@pytest.mark.parametrize(
    ("encode", "syntax"),
    [
        (partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=12), pydicom.uid.JPEGLosslessSV1),
        (partial(imagecodecs.jpeg8_encode, lossless=True, predictor=6, bitspersample=16), pydicom.uid.JPEGLossless),
        (imagecodecs.jpegls_encode, pydicom.uid.JPEGLSLossless),
        (partial(imagecodecs.jpeg2k_encode, codecformat="j2k", reversible=True), pydicom.uid.JPEG2000Lossless),
        (partial(imagecodecs.htj2k_encode, reversible=True), pydicom.uid.HTJ2KLossless),
    ],
)
def test_compressed_pixels_equal_plain_ones_and_a_wrong_frame_is_refused(encode, syntax):
    frame = encode(RAMP)
    assert decode(packed(frame, syntax), "scan") == decode(dicom(), "scan")
    for wrong in (frame[:-12], encode(np.tile(RAMP, (9, 9))), encode(RAMP.reshape(4, 16))):
        with pytest.raises(InputError, match="scan is damaged"):
            decode(packed(wrong, syntax), "scan")


def test_a_film_is_refused_by_its_format():
    with pytest.raises(InputError, match=r"stored as MPEG2 .* Save one frame"):
        decode(packed(b"film", pydicom.uid.MPEG2MPML), "scan")


def test_huge_and_broken_files_are_refused(monkeypatch):
    with pytest.raises(InputError, match="60000 × 60000, over 200 megapixels"):
        decode(dicom(Rows=60000, Columns=60000), "scan")
    deflated = dicom(syntax=pydicom.uid.DeflatedExplicitVRLittleEndian)
    start = 144 + int.from_bytes(deflated[140:144], "little")
    monkeypatch.setattr("harness.data.images.dicom._MAX_INFLATED", 10**6)
    with pytest.raises(InputError, match="over 1 MB inflated"):
        decode(deflated[:start] + zlib.compress(bytes(10**7), wbits=-15), "scan")
    chance, refused = random.Random(0), 0
    for name in ["MR_small.dcm", "MR_small_RLE.dcm", "MR_small_jp2klossless.dcm", "SC_rgb_jpeg_dcmtk.dcm"] * 20:
        content = bytearray((SAMPLES / name).read_bytes())
        content[chance.randrange(132, len(content))] = chance.randrange(256)
        try:
            decode(bytes(content[: chance.choice([None, chance.randrange(len(content))])]), name)
        except InputError as error:
            refused += str(error).startswith(name)
    assert refused > 20


@pytest.fixture
def scans(squares):
    files = {"a.dcm": dicom(), "IM0001": dicom(), "1.2.840.5": dicom(np.stack([RAMP] * 5)), "b.DCM": b"converted"}
    Path("scans").mkdir()
    for name, content in (files | {"DICOMDIR": dicom(), "README": b"words"}).items():
        Path("scans", name).write_bytes(content)
    Image.new("L", (8, 8)).save("scans/b.png")
    Path("mine.py").write_text("def predict(images):\n    return ['A scan.'] * len(images)\n")
    return Path("scans")


def test_files_are_found_beside_pictures_in_folders_and_zips(scans, squares, cli):
    for place in (scans, shutil.make_archive("scans", "zip", scans)):
        assert open_dataset(squares, Workspace(), place).split("images").ids == ("1.2.840.5", "IM0001", "a", "b")
    for _ in ("read", "remembered"):
        assert "1.2.840.5 (frame 3 of 5)" in cli("eval", "--system", "mine.py:predict", "--images", scans).err
    os.truncate(scans / "a.dcm", 3 * 10**9)
    assert "a.dcm is over 2 GB" in cli("eval", "--system", "mine.py:predict", "--images", scans, status=2).err


def test_a_split_may_be_dicom_and_originals_displace_no_picture(scans, squares, cli):
    before = open_dataset(squares, Workspace()).split("valid").images.digests
    shutil.move(squares / "valid", squares / "valid_images")
    shutil.rmtree(squares / "test")
    (squares / "test_concepts.csv").unlink()
    for split in ("valid", "test"):
        shutil.copytree(scans, squares / split, ignore=shutil.ignore_patterns("b.*"))
    write_table(squares / "test_captions.csv", ["ID", "Caption"], [["a.dcm", "A ramp."], ["IM0001", "A ramp."]])
    assert open_dataset(squares, Workspace()).split("valid").images.digests == before
    found = cli("data", "info", "--json").json["splits"]["test"]
    assert (found["missing_images"], found["broken_images"], found["unlabelled_images"]) == ([], [], ["1.2.840.5"])
    cli("data", "split", "--out", "copy")
    assert sorted(os.listdir("copy/test")) == ["IM0001", "a.dcm"]


def test_without_pydicom_the_file_and_the_remedy_are_named(scans, cli, monkeypatch):
    monkeypatch.setattr("harness.data.images.dicom.find_spec", lambda name: None)
    said = cli("eval", "--system", "mine.py:predict", "--images", scans, status=2).err
    assert "1.2.840.5 is a DICOM file, which needs pydicom. Run: pip install pydicom" in said


def test_no_header_field_reaches_a_system_a_run_or_an_export(scans, cli):
    Path("tell.py").write_text("""
import harness, io

class Tell(harness.Captioner):
    name = "tell"
    def predict(self, images):
        return [repr((vars(image), image.getexif())) for image in images]
""")
    write_table("scans/studies.csv", ["id", "images", "text", "split"], [["one", "a.dcm;IM0001", "A ramp.", "test"]])
    run = cli("eval", "--system", "tell", "--plugin", "tell.py", "--data", "scans", "--split", "test", "--json").json[0]
    cli("export", run["run"], "--out", "runs.zip")
    zipfile.ZipFile("runs.zip").extractall("home/exported")
    stored = b"".join(path.read_bytes() for path in Path("home").rglob("*") if path.is_file())
    assert b"'RGB'" in stored and SECRET.encode() not in stored and b"1.2.840.10008" not in stored


def test_ima_files_are_found_and_only_a_mended_picture_has_another_digest_than_its_bytes(squares):
    files = {"a.IMA": dicom(), "b.ima": WRONG_IN_PYDICOM["padding"][0]}
    Path("scans").mkdir()
    for name, content in files.items():
        Path("scans", name).write_bytes(content)
    images = open_dataset(squares, Workspace(), "scans").split("images").images
    of_bytes = [hashlib.sha256(content).hexdigest() for content in files.values()]
    assert images.ids == ("a", "b") and images.digests[0] == of_bytes[0] and images.digests[1] != of_bytes[1]
