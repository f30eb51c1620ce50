"""The rig in a process of its own, behind a pseudo-terminal and a stream of frames. POSIX only."""

import multiprocessing
import os
import select
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ccf_agents.core.arrays import Array
from ccf_agents.extras import import_extra
from ccf_benchmarks.live.rig import SIZE, Rig


class Served(NamedTuple):
    camera: Path
    port: str
    trace: Path
    process: Any

    def read(self) -> Array:
        """(lines received, 3): the time of each, the force in it, and the cart's position."""
        return np.loadtxt(self.trace, ndmin=2)


@contextmanager
def served(folder: Path, fps: float | None, **rig: Any) -> Iterator[Served]:
    """With `fps` it runs in real time. With None, each line that it gets moves it by a step."""
    camera, trace = folder / "camera.nut", folder / "trace.txt"
    os.mkfifo(camera)
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, camera, trace, fps, rig), daemon=True)
    process.start()
    theirs.close()
    try:
        yield Served(camera, ours.recv(), trace, process)
    finally:
        process.join(2)
        process.kill()
        process.join()


def _serve(pipe: Any, camera: Path, trace: Path, fps: float | None, options: Any) -> None:
    av, rig, (port, far_end) = import_extra("av", "video"), Rig(**options), os.openpty()
    tty.setraw(far_end)
    with trace.open("w", buffering=1) as notes:
        pipe.send(os.ttyname(far_end))
        container = av.open(str(camera), "w", format="nut", options={"flush_packets": "1"})
        stream = container.add_stream("rawvideo", width=SIZE, height=SIZE, pix_fmt="rgb24")
        began, now, frames, pending, watched = time.monotonic(), 0.0, 0, b"", True
        while True:
            wait = max(began + frames / fps - time.monotonic(), 0) if fps else rig.dt / 2
            if ready := select.select([port], [], [], wait if watched else 1.0)[0]:
                *lines, pending = (pending + os.read(port, 4096)).split(b"\n")
                for line in lines:
                    now = time.monotonic() - began if fps else now
                    rig.push(now, float(line))
                    print(now, float(line), rig.position(now), file=notes)
                    now += 0 if fps else rig.dt
            elif not watched:
                return
            if watched and not (fps and ready):
                picture = rig.picture(time.monotonic() - began if fps else now)
                frame = av.VideoFrame.from_ndarray(picture, format="rgb24")
                frame.pts, frames, watched = frames, frames + 1, False
                with suppress(av.FFmpegError):  # The camera's reader has gone.
                    container.mux(stream.encode(frame))
                    watched = True
                if frames == 1:
                    began = time.monotonic()
