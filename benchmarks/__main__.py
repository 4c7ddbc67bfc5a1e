"""Print every row, or those of the modules named, as a Markdown table."""

import pkgutil
import sys
from importlib import import_module

from benchmarks import rows
from benchmarks.harness import Row
from msmtui.workspace.formatting import format_number


def format_row(row: Row) -> str:
    verdict = "met" if row.ratio >= row.goal else "**missed**"
    times = [f"{format_number(seconds, 3)} s" for seconds in (row.peer_seconds, row.ours_seconds)]
    ratios = [f"{format_number(ratio, 3)}x" for ratio in (row.ratio, row.goal)]
    cells = [row.task, row.peer, *times, *ratios, f"{verdict}; {row.remark}" if row.remark else verdict]
    return f"| {' | '.join(cells)} |"


print("| Work | Peer | Its time | Ours | Ratio | Goal | Result |\n|---|---|--:|--:|--:|--:|---|")
for name in sys.argv[1:] or [module.name for module in pkgutil.iter_modules(rows.__path__)]:
    for measured in import_module(f"benchmarks.rows.{name}").iter_rows():
        print(format_row(measured), flush=True)
