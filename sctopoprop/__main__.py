"""Run the command line as `python -m sctopoprop`."""

from sctopoprop.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
