"""The default method, which `docs/auto.md` describes."""
