"""Compaction in the path of a model call, shared by the proxy and by `wrap`.

endpoints   which HTTP requests carry a history
budgets     the budget when none is set
fitting     which bodies need not even be parsed
rewriter    the body to send, and the one to send instead after a refusal
refusals    what a vendor's error means
fixes       what has been learned about a conversation
answers     usage, read as the bytes go by
exchange    one call from request to last byte
splicing    continuing a stream that opened with a refusal
streams     response bodies, blocking or async
"""

from snapcompact.sidecar.answers import Usage
from snapcompact.sidecar.endpoints import Endpoint, recognise
from snapcompact.sidecar.exchange import Exchange, Outcome
from snapcompact.sidecar.rewriter import Attempt, Rewriter

__all__ = ["Attempt", "Endpoint", "Exchange", "Outcome", "Rewriter", "Usage", "recognise"]
