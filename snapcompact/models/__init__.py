"""What each model takes and bills: page sizes, request limits, image and text token counts."""

from snapcompact.apis import Api
from snapcompact.models.catalog import DEFAULT_MODEL, all_profiles, profile_for, route_names
from snapcompact.models.profile import Profile

__all__ = ["DEFAULT_MODEL", "Api", "Profile", "all_profiles", "profile_for", "route_names"]
