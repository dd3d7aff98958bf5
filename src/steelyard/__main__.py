import os
import sys

if __name__ == "__main__":
    # `python -m` puts the current folder first, where a file such as `yaml.py` would stand in for the library.
    if sys.path[:1] == [os.getcwd()]:  # noqa: PTH109 (pathlib could be such a file)
        del sys.path[0]

    from steelyard.cli import main

    main()
