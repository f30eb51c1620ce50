"""Decode a video or a folder of pictures as a stream, into a spool of small frames."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ccf_agents.data.arrays import Floats
from ccf_agents.data.importing.clock import to_seconds
from ccf_agents.data.importing.settings import ImportSettings
from ccf_agents.data.importing.timing import typical_interval
from ccf_agents.data.shrinking import shrink
from ccf_agents.data.spool import Spool, fill
from ccf_agents.data.wording import counted
from ccf_agents.extras import import_extra

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv")
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm")
_LAST_NUMBER = re.compile(r"(.*?)(\d+(?:\.\d+)?)(\D*)")

Picture = NDArray[np.uint8]


@dataclass(frozen=True)
class Frames:
    """Pictures and when each was taken: in seconds if `timed`, else in frame periods."""

    pictures: Spool
    times: Floats
    timed: bool
    stamped: bool = False
    """Whether the times came from file names, and so may be on the log's own clock."""


def read_frames(path: Path, settings: ImportSettings, file: BinaryIO, notes: list[str]) -> Frames:
    """Crop and shrink every frame into `file`, holding one at a time."""
    if path.is_dir():
        paths, times, stamped = _list_pictures(path)
        pictures = fill(_prepared(map(_open_picture, paths), settings), file)
    else:
        seconds: list[float] = []
        pictures = fill(_prepared(_decode(path, seconds, notes), settings), file)
        times, stamped = np.array(seconds), False
    if len(times) < 2:
        raise ValueError(f"it has {counted(len(times), 'frame')}; at least 2 are needed")
    if settings.fps:
        return Frames(pictures, (times - times[0]) / typical_interval(times) / settings.fps, True)
    return Frames(pictures, times, timed=stamped or not path.is_dir(), stamped=stamped)


def prepare(picture: Picture, settings: ImportSettings) -> Picture:
    """Crop, then shrink."""
    if settings.crop:
        left, top, width, height = settings.crop
        if top + height > picture.shape[0] or left + width > picture.shape[1]:
            raise ValueError(
                f"the crop (left {left}, top {top}, width {width}, height {height}) reaches "
                f"outside the {picture.shape[1]}x{picture.shape[0]} picture"
            )
        picture = picture[top : top + height, left : left + width]
    return shrink(picture, settings.size)


def _prepared(pictures: Iterator[Picture], settings: ImportSettings) -> Iterator[Picture]:
    shape = None
    for index, picture in enumerate(pictures):
        shape = shape or picture.shape
        if picture.shape != shape:
            raise ValueError(
                f"frame {index + 1} is {picture.shape[1]}x{picture.shape[0]}, but the first is "
                f"{shape[1]}x{shape[0]}; all must have one size"
            )
        yield prepare(picture, settings)
    if shape is None:
        raise ValueError("it has no frames")


def _decode(path: Path, times: list[float], notes: list[str]) -> Iterator[Picture]:
    """Yield the frames, upright as a player shows them, and append their times to `times`."""
    av = import_extra("av", "video")
    if not path.stat().st_size:
        raise ValueError("it cannot be read as a video: it is empty")
    try:
        # An open file, because FFmpeg would take a name like "rec:1.mp4" for a protocol.
        with path.open("rb") as file, av.open(file) as container:
            if not container.streams.video:
                raise ValueError("it holds no video")
            stream = container.streams.video[0]
            for index, frame in enumerate(container.decode(stream)):
                time = _frame_time(frame, index, stream)
                if not frame.is_corrupt and (not times or time > times[-1]):
                    times.append(time)
                    turns = round(getattr(frame, "rotation", 0) / 90)
                    yield np.rot90(frame.to_ndarray(format="rgb24"), turns)
    except av.FFmpegError as error:
        if len(times) < 2:
            raise ValueError(f"it cannot be read as a video: {error.strerror}") from error
        notes.append(f"the video is damaged after {times[-1] - times[0]:.6g} s; dropped the rest")


def _frame_time(frame: Any, index: int, stream: Any) -> float:
    # AVI keeps no presentation times: with reordered frames its stamps come out shuffled.
    reordered = stream.container.format.name == "avi" and stream.codec_context.has_b_frames
    if frame.time is not None and not reordered:
        return float(frame.time)
    return index / float(stream.average_rate or stream.guessed_rate or 1)


def _list_pictures(folder: Path) -> tuple[list[Path], Floats, bool]:
    """Return the files in order, their times, and whether those are seconds read from names."""
    paths = [p for p in folder.iterdir() if p.suffix.lower() in _PICTURE_SUFFIXES]
    paths = sorted((p for p in paths if not p.name.startswith(".")), key=_natural_order)
    if len(paths) < 2:
        raise ValueError(f"it holds {counted(len(paths), 'picture')}; at least 2 are needed")
    parts = [match for path in paths if (match := _LAST_NUMBER.fullmatch(path.stem))]
    if len(parts) < len(paths) or len({(match[1], match[3]) for match in parts}) > 1:
        _check_one_series(paths)
        return paths, np.arange(len(paths), dtype=np.float64), False
    numbers = np.array([float(match[2]) for match in parts])
    order = np.argsort(numbers, kind="stable")
    paths, numbers = [paths[k] for k in order], numbers[order]
    if (same := np.flatnonzero(np.diff(numbers) == 0)).size:
        raise ValueError(f"{paths[same[0]].name} and {paths[same[0] + 1].name} have one number")
    seconds = to_seconds(numbers, None)
    if (numbers % 1).any() or 1e9 <= seconds[0] < 1e10:
        return paths, seconds, True
    if seconds[0] >= 1e10:  # A date and a time of day run together: it orders but does not count.
        return paths, np.arange(len(paths), dtype=np.float64), False
    return paths, (numbers - numbers[0]) / typical_interval(numbers), False


def _check_one_series(paths: list[Path]) -> None:
    """Refuse to take a stray picture among numbered frames for one of them."""
    patterns = {re.sub(r"\d+", "0", path.stem): path.name for path in paths}
    if len(patterns) > 1 and any("0" in pattern for pattern in patterns):
        first, second = list(patterns.values())[:2]
        raise ValueError(f"{first} and {second} are not one series; keep only the frames there")


def _natural_order(path: Path) -> list[tuple[int, str]]:
    parts = re.split(r"(\d+)", path.name)
    return [(int(part), "") if part.isdecimal() else (-1, part.casefold()) for part in parts]


def _open_picture(path: Path) -> Picture:
    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):  # Pillow's own conversion clips at 255.
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return np.asarray(upright.convert("RGB"))
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path.name} cannot be read as a picture: {error}") from error
