"""Measures how often a search puts the intended note first and in the top ten, on a copy of a real vault.

Run it as `python3 deploy/bench/ranking.py VAULT target/release/vaultgate [--turbovault BINARY]`.
"""

import argparse
import collections
import contextlib
import os
import random
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import servers
from clients import Http

SAMPLES, BODY_WORDS, MAX_NOTES_WITH_WORD = 300, 3, 50
ALIAS = re.compile(r"\A---\n(?:.*\n)*?aliases:\s*\[?(?:\s*- )?[\"']?([^\W\d][\w ]+?)[\"']? *[\n,\]]")

# A query's words, and the path that it is meant to find.
Question = tuple[str, str]


def words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]{2,}", text.lower())


def questions(vault: Path, seed: int) -> dict[str, list[Question]]:
    """A query that is made for two notes is dropped, since neither is the intended one."""
    paths = (path.relative_to(vault) for path in sorted(vault.rglob("*.md")))
    notes = {str(path): (vault / path).read_text(errors="replace") for path in paths if not str(path).startswith(".")}
    counts = collections.Counter(word for text in notes.values() for word in set(words(text)))
    pick = random.Random(seed)

    def from_body(text: str) -> list[str]:
        """Some words of one line of prose, of which one is not a common one."""
        lines = [words(line) for line in text.splitlines() if re.fullmatch(r"[^\W\d][\w ,.'’-]{60,}", line)]
        line = sorted({word for word in pick.choice(lines or [[]]) if len(word) > 3})
        chosen = pick.sample(line, min(BODY_WORDS, len(line)))
        return chosen if any(counts[word] <= MAX_NOTES_WITH_WORD for word in chosen) else []

    def sample(query: Callable[[str, str], list[str]]) -> list[Question]:
        made = [(" ".join(query(path, text)), path) for path, text in notes.items()]
        uses = collections.Counter(asked for asked, _ in made)
        unique = [(asked, path) for asked, path in made if asked and uses[asked] == 1]
        return pick.sample(unique, min(SAMPLES, len(unique)))

    return {
        "title": sample(lambda path, _: words(Path(path).stem)),
        "alias": sample(lambda _, text: words(alias[1]) if (alias := ALIAS.match(text)) else []),
        "body": sample(lambda _, text: from_body(text)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vault", type=Path)
    parser.add_argument("binary", type=os.path.abspath)
    parser.add_argument("--turbovault", type=os.path.abspath)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    with contextlib.ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        vault = shutil.copytree(options.vault, home / "vault")
        asked = questions(vault, options.seed)
        ours = stack.enter_context(servers.vaultgate(options.binary, home, vault))["HTTP"]()
        searches: dict[str, Callable[[str], list[str]]] = {
            "vaultgate": lambda query: re.findall(
                r"^(\S.*?)\t", ours.call("search-notes", query=query, limit=10), re.MULTILINE
            )
        }
        if options.turbovault:
            port, copy = servers.free_port(), shutil.copytree(options.vault, home / "copy")
            flags = f"--transport http --port {port} --profile high-performance --rate-limit 100000000".split()
            stack.enter_context(servers.running([options.turbovault, *flags, "--vault", str(copy)], home, port))
            peer = Http(port)
            searches["turbovault"] = lambda query: re.findall(
                r'"path": ?"(.*?)"', peer.call("search", query=query, limit=10)
            )

        print(f"| First; in the top ten | {' | '.join(searches)} |\n|---|{'--:|' * len(searches)}")
        for kind, some in asked.items():
            cells = []
            for search in searches.values():
                found = [(path, search(query)) for query, path in some]
                shares = [sum(path in hits[:depth] for path, hits in found) / max(len(some), 1) for depth in (1, 10)]
                cells.append("; ".join(f"{share:.1%}" for share in shares))
            print(f"| {len(some)} {kind} queries | {' | '.join(cells)} |")


main()
