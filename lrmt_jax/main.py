"""`python -m lrmt_jax.main`, which is `lrmt train`."""

import sys

from lrmt_jax.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
