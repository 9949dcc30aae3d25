"""ZIPs of what belongs together: an image with its side files, or one file per band."""

import io
import re
import shutil
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO
from xml.etree import ElementTree

import pyproj

from scarpwatch.errors import UnreadableImageError, UnsuitableImageError
from scarpwatch.imagery.crs_files import refuse_paths
from scarpwatch.imagery.raster import gdal_environment, open_raster
from scarpwatch.limits import MAX_SIDE_FILE_BYTES, MAX_ZIP_BYTES, MAX_ZIP_MEMBERS

IMAGE_SUFFIXES = {".tif", ".tiff", ".jp2", ".png", ".jpg", ".jpeg"}
CHUNK_BYTES = 1 << 20
TOO_MANY = f"The ZIP holds more than {MAX_ZIP_MEMBERS:,} files."
# A side file's ending, and the one under which GDAL or we look for it.
SIDE_FILES = {
    **dict.fromkeys([".tfw", ".tifw", ".tiffw", ".pgw", ".pngw", ".wld"], ".wld"),
    **dict.fromkeys([".jgw", ".jpgw", ".jpegw", ".j2w"], ".wld"),
    ".prj": ".prj",
    ".aux.xml": ".notes",  # under its own name, GDAL would follow the paths in it
    ".msk": ".img.msk",
    ".rpb": ".rpb",
    "_rpc.txt": "_rpc.txt",
}
QUALITY_LAYER = re.compile(r"QI_DATA/|_udm2?(_clip)?\.tif$")  # Sentinel-2's and Planet's
SENTINEL_BAND = re.compile(r"(?:^|_)B(0[234])(?:_10m|_\(Raw\))?$", re.IGNORECASE)


@dataclass(frozen=True)
class Unpacked:
    files: list[Path]  # one image, or the red, green and blue files
    crs: pyproj.CRS | None  # from a side file


class _SmallReads(io.FileIO):
    """zipfile loads the list of members in one read, and only then can they be counted."""

    def read(self, size: int | None = -1, /) -> bytes:
        if (size or 0) > 2 * CHUNK_BYTES:
            raise UnsuitableImageError(TOO_MANY)
        return super().read(size)


def unpack(archive: Path, folder: Path) -> Unpacked:
    """Extract only what is needed, under names of our own, so no member's name becomes a path."""
    try:
        with _SmallReads(archive) as source, zipfile.ZipFile(source) as zipped:
            members = _members(zipped)
            chosen = _choose_images(list(members))
            if sum(members[name].file_size for name in chosen) > MAX_ZIP_BYTES:
                raise UnsuitableImageError(
                    f"The ZIP's imagery unpacks to more than {MAX_ZIP_BYTES >> 30} GiB. Split it."
                )
            files = [folder / f"image{number}.img" for number in range(len(chosen))]
            for name, file in zip(chosen, files, strict=True):
                _extract_image(zipped, members[name], file)
                for member, ending in _side_files(name, members):
                    _extract(zipped, member, folder / (file.stem + ending))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise UnreadableImageError(
            f"The ZIP is cut off, damaged, encrypted or in Deflate64 ({str(error)[:100]})."
        ) from error
    for mask in folder.glob("*.msk"):
        open_raster(mask).close()  # GDAL will open it with any driver, so check it as an upload
    if crs := _side_crs(files[0]):
        refuse_paths(crs.to_wkt())
    return Unpacked(files, crs)


def _side_crs(image: Path) -> pyproj.CRS | None:
    projection, notes = image.with_suffix(".prj"), image.with_suffix(".notes")
    try:
        if projection.exists():
            return pyproj.CRS.from_wkt(projection.read_text("utf-8-sig", "replace"))
        text = ElementTree.parse(notes).findtext("SRS") if notes.exists() else None
        return pyproj.CRS.from_wkt(text) if text else None
    except (pyproj.exceptions.CRSError, ElementTree.ParseError, ValueError) as error:
        raise UnreadableImageError("The .prj or .aux.xml file holds no CRS in WKT.") from error


def _members(zipped: zipfile.ZipFile) -> dict[PurePosixPath, zipfile.ZipInfo]:
    if len(zipped.infolist()) > MAX_ZIP_MEMBERS:
        raise UnsuitableImageError(TOO_MANY)
    named = {PurePosixPath(info.filename.replace("\\", "/")): info for info in zipped.infolist()}
    return {
        name: info
        for name, info in named.items()
        if not info.is_dir() and not name.name.startswith(".")
    }


def _choose_images(names: list[PurePosixPath]) -> list[PurePosixPath]:
    images = [
        name
        for name in names
        if name.suffix.lower() in IMAGE_SUFFIXES and not QUALITY_LAYER.search(str(name))
    ]
    by_band = [
        (match[1], name)
        for name in images
        if (match := SENTINEL_BAND.search(name.stem)) and "landsat" not in name.name.lower()
    ]
    if sorted(band for band, _ in by_band) == ["02", "03", "04"]:
        return [name for _, name in sorted(by_band, reverse=True)]
    # Providers put JPEG and PNG previews beside the scene.
    scenes = [name for name in images if name.suffix.lower() in {".tif", ".tiff", ".jp2"}] or images
    if len(scenes) != 1:
        found = ", ".join(name.name[:80] for name in scenes[:5]) or "no image"
        raise UnsuitableImageError(
            f"The ZIP must hold one image, or Sentinel-2's B02, B03 and B04. It holds: {found}."
        )
    return scenes


def _side_files(
    image: PurePosixPath, members: dict[PurePosixPath, zipfile.ZipInfo]
) -> list[tuple[zipfile.ZipInfo, str]]:
    wanted = {
        f"{stem}{ending}".lower(): own
        for stem in (image.with_suffix(""), image)
        for ending, own in SIDE_FILES.items()
    }
    found = [
        (info, wanted[str(name).lower()])
        for name, info in members.items()
        if str(name).lower() in wanted
    ]
    for info, _ in found:
        if info.file_size > MAX_SIDE_FILE_BYTES:
            raise UnsuitableImageError(f"The side file {info.filename[:80]} is larger than 1 MiB.")
    return found


def _extract_image(zipped: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> None:
    """A header at the start, where most files have it, is judged before the rest is unpacked."""
    if member.file_size > CHUNK_BYTES:
        with _opened(zipped, member) as source:
            target.write_bytes(source.read(CHUNK_BYTES))
        with suppress(UnreadableImageError), gdal_environment():
            open_raster(target).close()
    _extract(zipped, member, target)


def _extract(zipped: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> None:
    with _opened(zipped, member) as source, target.open("wb") as copy:
        shutil.copyfileobj(source, copy, CHUNK_BYTES)


def _opened(zipped: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    # Python unpacks a read of these whole, and a kilobyte of them can hold a gigabyte.
    if member.compress_type in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        raise UnreadableImageError("The ZIP is in bzip2 or LZMA. Zip it again with Deflate.")
    return zipped.open(member)
