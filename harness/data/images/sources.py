"""Where images lie: a folder, a zip file, or several places at once."""

import os
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ...console import progress
from ...disk.writing import digest, digest_bytes
from ...errors import InputError
from ..files.problems import some
from ..files.text import ARCHIVE_ERRORS
from ..storage import Storage
from .dicom import MARK_END
from .file_names import DICOM_SUFFIXES, id_of_dicom, id_of_file, is_hidden, path_parts, start_of_file
from .pictures import decode, is_beyond_pillow

if TYPE_CHECKING:
    from PIL import Image

_MAY_BE_DEEP = (".png", ".tif", ".tiff")
_MAX_BYTES = 2_000_000_000


class ImageSource:
    """Images by id."""

    def __init__(self, name: str, workspace: Storage, at_any_depth: bool = False) -> None:
        self.name, self.workspace, self._at_any_depth = name, workspace, at_any_depth
        self.told: dict[str, object] = {}
        """The warnings that were given."""

    def views_of(self, example: str) -> Sequence[str]:
        """The ids of its images."""
        stem, dot, suffix = example.rpartition(".")
        return (stem if dot and suffix.lower() in DICOM_SUFFIXES and example not in self.names else example,)

    def holds(self, example: str) -> bool:
        return all(view in self.names for view in self.views_of(example))

    @property
    def without_studies(self) -> "ImageSource":
        """The source in which each image is an example of its own."""
        return self

    @cached_property
    def files(self) -> list[str]:
        """The path of every file in it."""
        return []

    @property
    def left_out(self) -> list[str]:
        """The images that are not among `names` because of the folder that they lie in."""
        files = (name for name in self.files if (image_id := self._id_of(name)) and image_id not in self.names)
        return sorted(name for name in files if not any(map(is_hidden, name.replace("\\", "/").split("/")[:-1])))

    @cached_property
    def names(self) -> dict[str, str]:
        """Each image's file name."""
        return self._by_id(self.files)

    @property
    def examples(self) -> Collection[str]:
        """The ids whose images are all there."""
        return self.names

    def loose_files(self) -> Iterable[str]:
        """The path of each image that is a file of its own, and not inside a zip or a shard."""
        return ()

    def start_of(self, name: str) -> bytes:
        raise NotImplementedError

    def _id_of(self, name: str) -> str | None:
        return id_of_file(name) or id_of_dicom(name, self.start_of)

    def file_digests(self, ids: Sequence[str]) -> list[str]:
        """The SHA-256 of each image's bytes, and so the same in every kind of source."""
        raise NotImplementedError

    def fetch(self, image_id: str) -> bytes:
        raise NotImplementedError

    def place(self, image_id: str) -> str:
        return os.path.join(self.name, self.names[image_id])

    def read(self, image_id: str) -> bytes:
        if image_id not in self.names:
            raise InputError(f"{self.name} has no image for {image_id}. Add it, or remove its rows from the labels.")
        try:
            return self.fetch(image_id)
        except ARCHIVE_ERRORS as error:
            raise InputError(f"{self.place(image_id)} cannot be read ({error}). Replace the file.") from None

    def open(self, image_id: str) -> "Image.Image":
        return decode(self.read(image_id), self.place(image_id))

    def digests(self, ids: Sequence[str]) -> list[str]:
        """Each changes exactly when the picture that a system gets may change."""
        if missing := [image_id for image_id in ids if image_id not in self.names]:
            raise InputError(
                f"{self.name} has no image for {len(missing)} of the ids: {some(missing, 10)}. "
                "Add the images, or remove their rows from the label files."
            )
        try:
            found = self.file_digests(ids)
        except OSError as error:
            raise InputError(f"{error.filename} cannot be read ({error.strerror}). Replace the file.") from None
        # The libraries' usual calls show these wrongly, so nothing that was made of such a picture may be reused.
        for index in self._beyond_pillow(ids, found):
            found[index] = digest(found[index], "all bits")
        return found

    def _beyond_pillow(self, ids: Sequence[str], digests: list[str]) -> list[int]:
        names = [self.names[image_id].lower() for image_id in ids]
        possible = [index for index, name in enumerate(names) if name.endswith(_MAY_BE_DEEP) or not id_of_file(name)]
        if not possible:
            return []
        key = f"beyond-usual-calls:{digest(digests)}"
        if (remembered := self.workspace.cache.get(key)) is None:
            found = [index for index in possible if is_beyond_pillow(self.read(ids[index]), self.place(ids[index]))]
            remembered = " ".join(map(str, found)).encode()
            self.workspace.cache.put(key, remembered)
        return list(map(int, remembered.split()))

    def packed_digests(self, file: Path, ids: Sequence[str]) -> dict[str, str]:
        """For the images inside one file, which is read once for as long as it is unchanged."""
        key = f"members:{self.workspace.fingerprints.of([file])[0]}:{digest([self.names[each] for each in ids])}"
        if (remembered := self.workspace.cache.get(key)) is None:
            found = []
            with progress(f"Reading {file.name}", len(ids)) as advance:
                for image_id in ids:
                    found.append(digest_bytes(self.read(image_id)))
                    advance(1)
            remembered = " ".join(found).encode()
            self.workspace.cache.put(key, remembered)
        return dict(zip(ids, remembered.decode().split(), strict=True))

    def _by_id(self, files: Iterable[str]) -> dict[str, str]:
        """The same for a zip as for its unpacked folder: the images of one depth, and none in a hidden folder.

        People keep their DICOM files beside the pictures made of them, so the pictures choose the depth and come first.
        """
        own_name = os.path.basename(self.name).lower()
        pictures: dict[tuple[bool, int] | None, list[tuple[str, str]]] = defaultdict(list)
        scans = pictures.copy()

        @cache
        def rank(folder: str) -> tuple[bool, int] | None:
            parts = folder.split("/") if folder else []
            # As in a layout, test_images/test/ comes before stray pictures in test_images/.
            is_named = bool(parts) and (parts[-1] == "images" or f"{parts[-1].lower()}_images" in own_name)
            if any(map(is_hidden, parts)):
                return None
            return (False, 0) if self._at_any_depth else (not is_named, len(parts))

        for name in sorted(files):
            if image_id := id_of_file(name):
                pictures[rank(path_parts(name)[0])].append((image_id, name))
            elif image_id := id_of_dicom(name, self.start_of):
                scans[rank(path_parts(name)[0])].append((image_id, name))
        if not (ranks := [each for each in pictures if each] or [each for each in scans if each]):
            return {}
        found = self._one_each(pictures[min(ranks)])
        others = self._one_each(entry for entry in scans[min(ranks)] if entry[0] not in found)
        return dict(sorted((found | others).items(), key=lambda entry: entry[1])) if others else found

    def _one_each(self, entries: Iterable[tuple[str, str]]) -> dict[str, str]:
        found: dict[str, str] = {}
        for image_id, name in entries:
            if found.setdefault(image_id, name) != name:
                raise InputError(
                    f"{self.name} holds both {found[image_id]} and {name}. Remove one of them, "
                    "or give --data a table of ids and image paths."
                )
        return found


class Folder(ImageSource):
    """Images as files in a folder."""

    @cached_property
    def files(self) -> list[str]:
        files = []
        for folder, subfolders, names in os.walk(self.name, followlinks=True):
            subfolders[:] = [name for name in subfolders if not is_hidden(name)]
            files += (
                names if folder == self.name else [os.path.join(folder[len(self.name) + 1 :], name) for name in names]
            )
        return files

    @cached_property
    def names(self) -> dict[str, str]:
        # The layout has chosen this folder, so its own images go before any below it.
        own = [] if self._at_any_depth else os.listdir(self.name)
        return self._by_id(own if any(map(id_of_file, own)) else self.files)

    def loose_files(self) -> Iterable[str]:
        return map(self.place, self.names)

    def start_of(self, name: str) -> bytes:
        return start_of_file(os.path.join(self.name, name))

    def file_digests(self, ids: Sequence[str]) -> list[str]:
        for image_id in ids:
            self._check_size(image_id)
        return self.workspace.fingerprints.in_folder(self.name, [self.names[image_id] for image_id in ids])

    def _check_size(self, image_id: str) -> None:
        """Only a DICOM file may be a whole volume or film, which would be read for one frame."""
        if not id_of_file(self.names[image_id]) and os.path.getsize(self.place(image_id)) > _MAX_BYTES:
            raise InputError(f"{self.place(image_id)} is over 2 GB. Save one frame of it.")

    def fetch(self, image_id: str) -> bytes:
        self._check_size(image_id)
        return Path(self.place(image_id)).read_bytes()


class Studies(Folder):
    """The files that a table lists for each example. An image's id is its path in the folder."""

    def __init__(self, name: str, workspace: Storage, views: dict[str, list[str]]) -> None:
        super().__init__(name, workspace)
        self._views = views

    def views_of(self, example: str) -> Sequence[str]:
        # An example without a path is reported as an image that is missing.
        return self._views.get(example) or (example,)

    @cached_property
    def without_studies(self) -> ImageSource:
        files = Folder(self.name, self.workspace)
        files.names = self.names
        return files

    @cached_property
    def names(self) -> dict[str, str]:
        start = os.path.join(self.name, "")
        return {path: path for paths in self._views.values() for path in paths if os.path.isfile(start + path)}

    @cached_property
    def examples(self) -> Collection[str]:
        return list(filter(self.holds, self._views))


class Zip(ImageSource):
    """Images inside a zip file, which is not unpacked."""

    @cached_property
    def files(self) -> list[str]:
        return self._archive().namelist()

    def start_of(self, name: str) -> bytes:
        with self._archive().open(name) as file:
            return file.read(MARK_END)

    def file_digests(self, ids: Sequence[str]) -> list[str]:
        return [self._digests[image_id] for image_id in ids]

    @cached_property
    def _digests(self) -> dict[str, str]:
        return self.packed_digests(Path(self.name), list(self.names))

    def fetch(self, image_id: str) -> bytes:
        archive = self._archive()
        if archive.getinfo(self.names[image_id]).file_size > _MAX_BYTES:
            raise InputError(f"{self.place(image_id)} is over 2 GB unzipped. Scale it down.")
        return archive.read(self.names[image_id])

    def _archive(self) -> zipfile.ZipFile:
        try:
            return _open_archive(self.name, os.stat(self.name).st_mtime_ns, os.getpid())
        except ARCHIVE_ERRORS as error:
            raise InputError(f"{self.name} cannot be read ({error}). Download it again.") from None


@lru_cache(maxsize=8)
def _open_archive(path: str, modified: int, process: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


class Merged(ImageSource):
    """The folders of the two tasks, or the shards of a split. An id in several must be one picture."""

    def __init__(self, sources: Sequence[ImageSource]) -> None:
        super().__init__(some([source.name for source in sources], 2), sources[0].workspace)
        self._sources = sources

    @cached_property
    def names(self) -> dict[str, str]:
        return {image_id: name for source in self._sources for image_id, name in source.names.items()}

    def file_digests(self, ids: Sequence[str]) -> list[str]:
        found: dict[str, str] = {}
        for source in self._sources:
            held = [image_id for image_id in ids if image_id in source.names]
            for image_id, content in zip(held, source.file_digests(held) if held else [], strict=True):
                if found.setdefault(image_id, content) != content:
                    raise InputError(
                        f"{self.place(image_id)} and {source.place(image_id)} are different pictures with one id. "
                        "Make them equal, or give --data one task's folder alone."
                    )
        return [found[image_id] for image_id in ids]

    def fetch(self, image_id: str) -> bytes:
        return self._holder(image_id).fetch(image_id)

    def place(self, image_id: str) -> str:
        return self._holder(image_id).place(image_id)

    def loose_files(self) -> Iterable[str]:
        return (path for source in self._sources for path in source.loose_files())

    def _holder(self, image_id: str) -> ImageSource:
        return next(source for source in self._sources if image_id in source.names)
