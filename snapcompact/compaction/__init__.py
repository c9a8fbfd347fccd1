"""Cut, layout, budget, report and recall, written once for all vendors.

history -> planner (rounds, tails, volumes, shelf, inlays) -> vault -> assembly -> accounting
"""

from snapcompact.compaction.archive import Archive
from snapcompact.compaction.compactor import Compactor
from snapcompact.compaction.excerpts import Match, SearchResult, Summary, TurnText
from snapcompact.compaction.guide import RECALL_TOOL_NAME
from snapcompact.compaction.options import OptionFields, Options
from snapcompact.compaction.report import Compaction, OverBudgetError, Rendering, Report

__all__ = [
    "RECALL_TOOL_NAME",
    "Archive",
    "Compaction",
    "Compactor",
    "Match",
    "OptionFields",
    "Options",
    "OverBudgetError",
    "Rendering",
    "Report",
    "SearchResult",
    "Summary",
    "TurnText",
]
