"""RVC's and Applio's voices. See docs/rvc.md."""
