#!/usr/bin/env python3
"""A reducer: prints each key with its values, joined by commas.

Lines arrive sorted by key, and one key's lines in input order.
"""

import sys
from itertools import groupby
from operator import itemgetter


def main() -> None:
    pairs = (line.removesuffix("\n").partition("\t") for line in sys.stdin)
    for key, group in groupby(pairs, key=itemgetter(0)):
        print(key, ",".join(value for _, _, value in group), sep="\t")


if __name__ == "__main__":
    main()
