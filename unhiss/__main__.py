import sys

from unhiss.cli import main

if __name__ == "__main__":
    sys.exit(main())
