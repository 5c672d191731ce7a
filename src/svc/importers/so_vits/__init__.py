"""so-vits-svc-fork 4.2, and so-vits-svc 4.0 and 4.1. See docs/so-vits-svc.md."""
