"""Where torch computes, and on how many threads."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits


def check_device(device: str) -> str:
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise ValueError(
            f'device must be "cpu", or a "cuda" or "mps" that this torch can use, not {device!r}'
        ) from error
    return device


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """Limit threads, allow gradients and flush denormal numbers, which are slow; then undo it."""
    before, flushing = torch.get_num_threads(), not torch.tensor(1e-30).float() * 1e-10
    try:
        with threadpool_limits(count), torch.enable_grad():
            torch.set_num_threads(count)
            torch.set_flush_denormal(True)
            yield
    finally:
        torch.set_flush_denormal(flushing)
        torch.set_num_threads(before)
