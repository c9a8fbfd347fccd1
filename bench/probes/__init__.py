"""White-box probes: what happens to a page inside a local vision model. See docs/probes.md."""
