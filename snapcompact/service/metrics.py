"""Prometheus metrics. No label holds content, a key, or a value that a caller can choose freely."""

import os
from dataclasses import asdict

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess

from snapcompact.service.events import Event
from snapcompact.sidecar.answers import Usage

SECONDS_BUCKETS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 10, 30, 120, 600)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.requests = self.counter("requests", "HTTP requests", "route", "status")
        self.request_seconds = Histogram(
            "snapcompact_request_seconds",
            "Time to the end of the response",
            ["route"],
            buckets=SECONDS_BUCKETS,
            registry=self.registry,
        )
        self.compactions = self.counter(
            "compactions", "Requests that were applied, unchanged or failed", "via", "outcome"
        )
        self.estimated_tokens = self.counter(
            "estimated_tokens", "Input tokens before and after compaction", "via", "stage"
        )
        self.vendor_tokens = self.counter("vendor_tokens", "Usage that vendors reported", "kind")
        self.store_errors = self.counter("store_errors", "Store failures seen by the service")

    def counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(f"snapcompact_{name}", description, labels, registry=self.registry)

    def count(self, event: Event) -> None:
        self.compactions.labels(event.via, "applied" if event.applied else "unchanged").inc()
        if event.applied:
            self.estimated_tokens.labels(event.via, "before").inc(event.tokens_before)
            self.estimated_tokens.labels(event.via, "after").inc(event.tokens_after)
        if event.usage:
            self.count_usage(event.usage)

    def count_usage(self, usage: Usage) -> None:
        for kind, tokens in asdict(usage).items():
            self.vendor_tokens.labels(kind.removesuffix("_tokens")).inc(max(tokens, 0))

    def exposition(self) -> bytes:
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return generate_latest(self.registry)
        all_workers = CollectorRegistry()
        multiprocess.MultiProcessCollector(all_workers)  # type: ignore[no-untyped-call]
        return generate_latest(all_workers)
