"""Times every tool and the hard cases, on vaults that it makes. Prints Markdown tables, in milliseconds.

Run it as `python3 deploy/bench target/release/vaultgate`, with graphify on the PATH.
"""

import argparse
import os
import re
import sys
import tempfile
import time
from pathlib import Path

import hard
import servers
import tools
from timing import median
from vault import Vault

# By row, then by column.
Table = dict[str, dict[str, float]]


def measure(binary: str, size: int, seed: int, only: str, ordinary: Table, difficult: Table) -> None:
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        home = Path(folder)
        vault = Vault(home / "vault", size, seed)
        cases = tools.cases(vault)
        os.sync()
        with servers.vaultgate(binary, home, vault.root) as ways:
            first = ways["HTTP"]()
            declared = {tool["name"] for tool in first.request("tools/list", {})["tools"]}
            if untimed := declared - {name.split(",")[0] for name in cases}:
                sys.exit(f"Add a case to tools.py for: {', '.join(sorted(untimed))}")
            first.call("list-tags")
            # The server saves its new index now.
            time.sleep(3)
            clients = {way: connect() for way, connect in ways.items()}
            for name in filter(re.compile(only).search, cases):
                for way, client in clients.items():
                    ordinary.setdefault(name, {})[f"{way} {size:,}"] = median(client, vault, cases[name])
            for name, figure in hard.rows(ways["HTTP"], vault) if re.search(only, "hard") else []:
                difficult.setdefault(name, {})[f"{size:,}"] = figure


def show(table: Table) -> None:
    columns = list(next(iter(table.values()), {}))
    print(f"\n| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for name, row in table.items():
        print(f"| {name} | {' | '.join(f'{row[column]:.{int(row[column] < 20)}f}' for column in columns)} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("binary", type=os.path.abspath)
    parser.add_argument("--notes", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", default="", metavar="REGEX", help="of a tool's row, or `hard`")
    options = parser.parse_args()
    tables: tuple[Table, Table] = ({}, {})
    for size in options.notes:
        measure(options.binary, size, options.seed, options.only, *tables)
    for table in filter(None, tables):
        show(table)


main()
