"""Run graphres from a checkout: `python cli.py --help`. The installed command is `graphres`."""

from graphres.commands import main

if __name__ == "__main__":
    main()
