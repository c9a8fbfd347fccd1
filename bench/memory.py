"""The peak resident memory of a process, as Linux keeps it."""

import ctypes
import gc
import re
from pathlib import Path


def peak_bytes(process: int | str = "self") -> int:
    return peak_bytes_in(Path(f"/proc/{process}/status").read_text())


def peak_bytes_in(status: str) -> int:
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024


def reset_peak() -> int:
    """Gives back freed memory first, since using that again would not show."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return peak_bytes()
