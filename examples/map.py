#!/usr/bin/env python3
"""A mapper for `--to jsonl`: prints `a TAB b` for each <doc> block.

Each line of input is one whole record, as a JSON object with `_path`, `_offset` and `_record`.
"""

import json
import sys


def main() -> None:
    for line in sys.stdin:
        record: str = json.loads(line)["_record"]
        fields = dict(row.split("=", 1) for row in record.splitlines() if "=" in row)
        if "a" in fields and "b" in fields:
            print(fields["a"], fields["b"], sep="\t")
        else:
            print("reporter:counter:docs,without a or b,1", file=sys.stderr)


if __name__ == "__main__":
    main()
