"""Another name for `svc.api.fork_project`, which programs may import."""

from svc.api.fork_project import project_config, project_setup, require_no_models_in

__all__ = ["project_config", "project_setup", "require_no_models_in"]
