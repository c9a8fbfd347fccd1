"""Vendor request bodies, read into one neutral transcript and written back."""

from snapcompact.formats.adapter import Adapter
from snapcompact.formats.codec import Json, dumps, loads
from snapcompact.formats.detect import adapter_for, detect_api

__all__ = ["Adapter", "Json", "adapter_for", "detect_api", "dumps", "loads"]
