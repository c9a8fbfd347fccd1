"""The budget when none is set: low enough to save money, and raised before a turn leaves view."""

from snapcompact.models import Profile

# The rest of the window is for the answer, which can be a third of a 200k one.
SHARE_OF_WINDOW = 0.6
# In replays (bench/bills.py) 100k is the lowest budget that keeps every turn in view, and an
# agent's tools add about 20k. Agents start their own summarising only above this.
FIRST_BUDGET_TOKENS = 120_000
# A budget that cannot be met gives way in fixed steps, so that the prefix still holds from turn
# to turn. The original would be larger than any of them.
STEPS_WHEN_UNMET = (1, 1.2, 1.6, 2.5, 4)


def default_budget(profile: Profile) -> int:
    return min(FIRST_BUDGET_TOKENS, highest_budget(profile))


def highest_budget(profile: Profile) -> int:
    return int(profile.window_tokens * SHARE_OF_WINDOW)
