"""Another name for `svc.api.models`, which programs may import."""

from svc.api.models import default_model, generator_file, open_model, open_start, stored_at

__all__ = ["default_model", "generator_file", "open_model", "open_start", "stored_at"]
