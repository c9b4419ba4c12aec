"""Images of every mode, in folders and zips, whole and damaged."""

import hashlib
import io
import random
import struct
import warnings
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from test_files import zipped

from harness import InputError
from harness.data.dataset import open_dataset
from harness.data.images import check_images
from harness.data.images.pictures import decode
from harness.store.workspace import Workspace

# Six flat blocks, so that every turn and mirror differs and JPEG keeps them.
GREY = np.kron(np.array([[0, 51, 102], [153, 204, 255]], np.uint8), np.ones((16, 16), np.uint8))
RGB = np.stack([GREY, GREY[::-1], GREY[:, ::-1]], axis=-1)


def encoded(image, kind="PNG", **options):
    content = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(content, kind, **options)
    return content.getvalue()


def images_of(files, packed=False, ids=None):
    root = Path("zipped" if packed else "plain")
    (root / "valid").mkdir(parents=True, exist_ok=True)
    if packed:
        (root / "valid_images.zip").write_bytes(zipped({f"valid/{name}": data for name, data in files.items()}))
    else:
        for name, content in files.items():
            (root / "valid" / name).write_bytes(content)
    if ids:
        (root / "valid_captions.csv").write_text("".join(f"{image_id},x\n" for image_id in ids))
    return open_dataset(root, Workspace()).split("valid").images


def assert_shows(content, expected, tolerance=0):
    image = images_of({"a1.jpg": content})[0]
    expected = np.stack([expected] * 3, axis=-1) if expected.ndim == 2 else expected
    assert image.mode == "RGB" and np.shape(image) == expected.shape
    assert np.abs(np.asarray(image, int) - expected).max() <= tolerance


@pytest.mark.parametrize(
    ("image", "kind", "expected"),
    [
        (GREY, "JPEG", GREY),
        (Image.fromarray(GREY).convert("LA"), "PNG", GREY),
        (GREY > 127, "PNG", (GREY > 127) * 255),
        (Image.fromarray(RGB).quantize(6), "PNG", RGB),
        (Image.fromarray(RGB).quantize(6), "GIF", RGB),
        (Image.fromarray(RGB).convert("RGBA"), "PNG", RGB),
        (Image.fromarray(RGB).convert("CMYK"), "JPEG", RGB),
        (Image.fromarray(RGB).convert("CMYK"), "TIFF", RGB),
        (GREY.astype(np.uint16) * 257, "PNG", GREY),
        (GREY.astype(np.uint16) * 16, "PNG", GREY),
        ((GREY.astype(np.uint16) * 257).astype(">u2"), "TIFF", GREY),
        (GREY.astype(np.int32) * 12 - 1024, "TIFF", GREY),
        (GREY.astype(np.float32) / 255, "TIFF", GREY),
        (GREY.astype(np.uint16) * 0, "PNG", GREY * 0),
    ],
)
def test_every_mode_shows_the_same_picture(image, kind, expected):
    assert_shows(encoded(image, kind), expected, 2 if kind == "JPEG" else 0)


def test_transparency_lies_over_black():
    assert_shows(encoded(np.dstack([np.full_like(RGB, 255), GREY])), GREY)
    assert_shows(encoded(Image.fromarray(GREY).convert("P"), transparency=255), GREY * (GREY < 255))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize(
    ("orientation", "stored"), [(2, GREY[:, ::-1]), (3, GREY[::-1, ::-1]), (6, np.rot90(GREY)), (8, np.rot90(GREY, -1))]
)
def test_exif_rotation_is_applied(orientation, stored, kind):
    exif = Image.Exif()
    exif[0x0112] = orientation
    assert_shows(encoded(stored, kind, exif=exif), GREY, 2)


def test_a_zip_gives_the_pictures_and_digests_of_its_folder():
    files = {"a2.png": encoded(GREY), "a1.PNG": encoded(RGB), "._a1.PNG": b"macOS", "notes.txt": b""}
    plain, packed = images_of(files), images_of(files, packed=True)
    assert plain.ids == packed.ids == ("a1", "a2") and plain.digests == packed.digests
    assert np.array_equal(packed[0], RGB) and np.array_equal(packed[1:][0], plain[1])


@pytest.mark.parametrize("packed", [False, True])
def test_missing_and_damaged_images_are_all_named(packed):
    noise = np.random.default_rng(0).integers(0, 255, (64, 64), np.uint8)
    files = {"a1.jpg": encoded(noise, "JPEG")[:-500], "a2.png": encoded(noise)[:-500], "a3.jpg": b""}
    files["a4.png"] = encoded(noise)
    for _ in range(2):
        with pytest.raises(InputError, match=r"(?s)a1.jpg is damaged.*a2.png is damaged.*a3.jpg is damaged") as error:
            check_images(images_of(files, packed))
    assert "a4" not in str(error.value)
    with pytest.raises(InputError, match="no image for 2 of the ids: a5, a6"):
        check_images(images_of(files, packed, ["a4", "a5", "a6"]))


def test_a_damaged_zip_is_named():
    images = images_of({"a1.png": encoded(RGB)}, packed=True)
    archive = Path("zipped/valid_images.zip")
    with zipfile.ZipFile(archive) as opened:
        middle = opened.start_dir - 20
    content = archive.read_bytes()
    for damaged in (content[:middle] + bytes(10) + content[middle + 10 :], content[:middle]):
        archive.write_bytes(damaged)
        with pytest.raises(InputError, match=r"valid_images\.zip.* cannot be read"):
            images[0]


def test_two_files_for_one_id_are_refused():
    with pytest.raises(InputError, match=r"both a1\.jpg and a1\.png"):
        images_of({"a1.jpg": b"", "a1.png": b""})


@pytest.mark.parametrize(("width", "message"), [(20_001, "over 200 megapixels"), (20_000, "truncated")])
def test_the_limit_is_200_megapixels_and_is_read_from_the_header(width, message):
    png, before = encoded(GREY > 127), Image.MAX_IMAGE_PIXELS
    header = b"IHDR" + struct.pack(">II", width, 10_000) + png[24:29]
    with pytest.raises(InputError, match=message):
        check_images(images_of({"a1.png": png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:60]}))
    assert before == Image.MAX_IMAGE_PIXELS


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "GIF", "BMP", "WEBP"])
def test_no_damage_causes_a_traceback(kind, monkeypatch):
    monkeypatch.setattr("harness.data.images.pictures.MAX_PIXELS", 100_000)
    chance, whole, refused = random.Random(0), encoded(RGB, kind), 0
    for _ in range(150):
        content = bytearray(whole)
        for _ in range(3):
            content[chance.randrange(min(len(whole), 200))] = chance.randrange(256)
        try:
            assert decode(bytes(content), "a1").mode == "RGB"
        except InputError:
            refused += 1
    assert refused


def test_a_truncated_image_stops_eval_before_fitting(cli):
    Path("data/train").mkdir(parents=True)
    Path("data/dev").mkdir()
    for split in ("train", "dev"):
        Path(f"data/{split}_concepts.csv").write_text(f"{split}1,C1\n")
        Path(f"data/{split}/{split}1.png").write_bytes(encoded(RGB)[: 60 if split == "train" else None])
    Path("mine.py").write_text(
        "import harness\n"
        "class Mine(harness.Tagger):\n"
        "    name = 'mine'\n"
        "    def fit(self, data): open('fitted', 'w').close()\n"
        "    def predict(self, images): return [['C1']] * len(images)\n"
    )
    command = ["eval", "--system", "mine", "--plugin", "mine.py", "--data", "data"]
    assert "train1.png is damaged" in cli(*command, status=2).err
    assert not Path("fitted").exists()
    Path("data/train/train1.png").write_bytes(encoded(RGB))
    cli(*command)
    assert Path("fitted").exists()


def tiff(values, **options):
    content = io.BytesIO()
    tifffile.imwrite(content, values, **options)
    return content.getvalue()


def deep(values, scale):
    return values.astype(np.uint16) * scale


DEEP = {
    "white is zero, 8 bits": (lambda: tiff(255 - GREY, photometric="miniswhite"), GREY),
    "white is zero, 16 bits": (lambda: tiff(deep(255 - GREY, 257), photometric="miniswhite"), GREY),
    "white is zero, 12 bits": (lambda: tiff(deep(255 - GREY, 16), photometric="miniswhite", byteorder=">"), GREY),
    "white is zero, float": (lambda: tiff((255 - GREY).astype("f4"), photometric="miniswhite"), GREY),
    "12 bits of colour, PNG": (lambda: imagecodecs.png_encode(deep(RGB, 16)), RGB),
    "16 bits of colour, PNG": (lambda: imagecodecs.png_encode(deep(RGB, 257)), RGB),
    "12 bits and alpha": (lambda: imagecodecs.png_encode(np.dstack([deep(GREY, 16), deep(GREY, 0) + 65535])), GREY),
    "colour and alpha": (lambda: imagecodecs.png_encode(np.dstack([deep(RGB, 4), deep(GREY, 0) + 65535])), RGB),
    "12 bits of colour, TIFF": (lambda: tiff(deep(RGB, 16), compression="lzw"), RGB),
    "in planes": (lambda: tiff(deep(RGB, 16).transpose(2, 0, 1), photometric="rgb", planarconfig="separate"), RGB),
    "64-bit floats": (lambda: tiff(GREY / 255), GREY),
    "unsigned 32 bits": (lambda: tiff(GREY.astype(np.uint32) * 2**24), GREY),
    "turned": (lambda: tiff(np.rot90(GREY / 255), extratags=[(0x0112, "H", 1, 6)]), GREY),
}


@pytest.mark.parametrize("kind", DEEP)
def test_every_depth_shows_the_same_picture(kind):
    assert_shows(DEEP[kind][0](), DEEP[kind][1])


def test_only_images_that_were_once_shown_wrongly_have_another_digest_than_their_file():
    files = {"a1.png": encoded(deep(GREY, 16)), "a2.tif": tiff(deep(GREY, 16)), "a3.png": encoded(RGB)}
    files |= {"b1.png": DEEP["12 bits of colour, PNG"][0](), "b2.tif": DEEP["white is zero, 16 bits"][0]()}
    plain = [hashlib.sha256(content).hexdigest() for content in files.values()]
    for packed in (False, True, False):
        assert list(map(str.__eq__, images_of(files, packed).digests, plain)) == [True] * 3 + [False] * 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_no_fault_of_the_metadata_makes_an_image_damaged(kind):
    exif = Image.Exif()
    exif[0x0112], exif[0x011A], exif[0x010F] = 1, 72.0, "maker"
    chance = random.Random(0)
    for _ in range(60):
        block = bytearray(exif.tobytes())
        for _ in range(3):
            block[chance.randrange(6, len(block))] = chance.randrange(20)
        assert sorted(decode(encoded(GREY, kind, exif=bytes(block)), "a1").size) == [32, 48]


def test_the_shared_cases_of_images(shared, cli):
    tones = open_dataset(shared / "cases/image-tones/data", Workspace()).split("valid").images
    assert [[image.getpixel((x, 8))[0] for x in (4, 12, 20, 28)] for image in tones] == [[0, 85, 170, 255]] * 4
    found = cli("data", "info", "--data", shared / "cases/image-called-damaged/data", "--json").json
    assert found["splits"]["valid"]["broken_images"] == []


def test_threads_leave_pillows_limit_and_the_warning_filters_as_they_were(monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 500)
    small, large, filters, seen = encoded(GREY[:9, :9]), encoded(GREY), list(warnings.filters), set()
    opening = Image.open
    monkeypatch.setattr(Image, "open", lambda *a, **k: seen.add(Image.MAX_IMAGE_PIXELS) or opening(*a, **k))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(decode, [small] * 200, ["a1"] * 200))
        assert seen == {500}
        assert {image.size for image in pool.map(decode, [large, small] * 200, ["a1"] * 400)} == {(48, 32), (9, 9)}
    assert Image.MAX_IMAGE_PIXELS == 500 and warnings.filters == filters


@pytest.mark.parametrize(
    "stray", [".ipynb_checkpoints/a1-checkpoint.png", "thumbnails/a1.png", "__MACOSX/b.png", "../logo.png"]
)
def test_a_zip_lists_what_its_unpacked_folder_does(stray):
    names = [Path("valid", name).as_posix().replace("valid/../", "") for name in ("a1.png", "a2.png", stray)]
    Path("zipped").mkdir()
    Path("zipped/valid_images.zip").write_bytes(zipped(dict.fromkeys(names, encoded(GREY))))
    zipfile.ZipFile("zipped/valid_images.zip").extractall("plain/valid_images")
    assert [open_dataset(root, Workspace()).split("valid").ids for root in ("zipped", "plain")] == [("a1", "a2")] * 2
