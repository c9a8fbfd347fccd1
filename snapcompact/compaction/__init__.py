"""Cut, layout, budget, report and recall, written once for all vendors."""

from snapcompact.compaction.options import Options
from snapcompact.compaction.report import Compaction, Rendering, Report

__all__ = ["Compaction", "Options", "Rendering", "Report"]
