"""Deployment settings and limits, read from `SNAPCOMPACT_*` environment variables."""

from pathlib import Path
from typing import Self

import platformdirs
from pydantic import Field, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from snapcompact.errors import InvalidInputError

MIB = 1024 * 1024


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="SNAPCOMPACT_", env_ignore_empty=True, frozen=True)

    # Store
    redis_url: SecretStr | None = None
    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("snapcompact"))
    ttl_seconds: PositiveInt = 30 * 24 * 3600
    max_store_bytes: PositiveInt = 2048 * MIB

    # Models
    models_file: Path | None = None

    # Access
    # One key, or several separated by commas. Each has archives of its own.
    api_key: SecretStr | None = None

    # Limits
    max_body_bytes: PositiveInt = 64 * MIB
    max_pages: PositiveInt = 5000
    max_jobs: PositiveInt = 64

    # Proxy
    budget_tokens: PositiveInt | None = None
    upstream_anthropic: str = "https://api.anthropic.com"
    upstream_openai: str = "https://api.openai.com"
    upstream_gemini: str = "https://generativelanguage.googleapis.com"

    @classmethod
    def from_env(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            problem = error.errors()[0]
            name = f"SNAPCOMPACT_{str(problem['loc'][0]).upper()}"
            raise InvalidInputError(f"{name}: {problem['msg']}", field=name) from None
