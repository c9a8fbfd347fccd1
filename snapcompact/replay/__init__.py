"""Replays a conversation call by call, and prices it as text, with summaries and with pages."""

from snapcompact.replay.bills import Bill, Replay, replay

__all__ = ["Bill", "Replay", "replay"]
