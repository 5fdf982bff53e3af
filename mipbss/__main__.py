"""`python -m mipbss` is the `mipbss` command."""

from mipbss.cli import main

if __name__ == "__main__":
    main()
