"""The board's limits. The operator changes one with UNHISS_<ITS NAME IN CAPITALS>."""

import dataclasses
import math
import os

from unhiss.errors import UnhissError


@dataclasses.dataclass(frozen=True)
class Limits:
    upload_mb: float = 500
    daily_submissions: int = 10
    queue_length: int = 200
    queue_mb: float = 10_000
    job_minutes: float = 180
    job_memory_mb: float = 8_000
    stall_seconds: float = 600
    lease_seconds: float = 60

    @classmethod
    def configured(cls) -> Limits:
        given = {}
        for field in dataclasses.fields(cls):
            variable = f"UNHISS_{field.name.upper()}"
            if text := os.environ.get(variable):
                try:
                    given[field.name] = (int if field.type is int else float)(text)
                except ValueError:
                    given[field.name] = math.nan
                if not 0 < given[field.name] < math.inf:
                    kind = "a whole number" if field.type is int else "a number"
                    raise UnhissError(f"{variable} must be {kind} above zero, not {text!r}")
        return cls(**given)  # type: ignore[arg-type]
