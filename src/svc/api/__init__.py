"""What `import svc` offers, and the command line calls. Only here do our formats meet those of other programs."""
