"""The calls and the loads that are most likely to be slow."""

import random
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

from clients import Client, WrongAnswer
from servers import Connect
from timing import median, percentile_99
from tools import Case
from vault import Note, Vault

ARRIVALS, CLIENTS, LOAD_SECONDS = 10_000, 16, 4


def rows(connect: Connect, vault: Vault) -> Iterator[tuple[str, float]]:
    client = connect()
    with ThreadPoolExecutor(CLIENTS) as pool:
        end = time.monotonic() + LOAD_SECONDS
        loads = [pool.submit(repeat, connect(), vault, MIXED, lambda: time.monotonic() > end) for _ in range(CLIENTS)]
        yield "p99 of 16 mixed clients", percentile_99([seconds for load in loads for seconds in load.result()])

        for name, case in calls(vault).items():
            yield name, median(client, vault, case)

        writes = {
            "rename a tag in 5,000 notes": lambda: client.call(
                "rename-tag", "Change:", oldTag="common", newTag="usual"
            ),
            "move a note with 5,000 backlinks": lambda: client.call(
                "move-note", "Change:", filename="Hub", newFilename="Centre"
            ),
        }
        for name, write in writes.items():
            reader, client.seconds = connect(), 0
            writing = pool.submit(write)
            reads = repeat(reader, vault, [read], writing.done)
            writing.result()
            yield name, client.seconds * 1000
            yield f"{name}: p99 of reads meanwhile", percentile_99(reads)
    yield "10,000 files arrive, until the last is found", arrival(client, vault)


def calls(vault: Vault) -> dict[str, Case]:
    def unspaced(tool: str, notes: list[Note]) -> Case:
        return lambda client, _: client.call(tool, (note := vault.random.choice(notes)).path, query=note.phrase)

    def misspelt(client: Client, note: Note) -> None:
        call = {"name": "read-note", "arguments": {"filename": note.path.replace(".md", "x.md")}}
        if note.path not in (advice := client.request("tools/call", call)["content"][0]["text"]):
            raise WrongAnswer(f"{note.path} is not suggested: {advice}")

    return {
        "exact search, two common letters": lambda client, _: client.call("search-vault", ".md:", query="ba"),
        "exact search, two letters in no note": lambda client, _: client.call("search-vault", "No results", query="qx"),
        "regex with no literal, no match": lambda client, _: client.call(
            "search-vault", "No results", query=r"\d{3}\s+\d{3}", regex=True
        ),
        "ranked search, the commonest word": lambda client, _: client.call("search-notes", ".md", query=vault.words[0]),
        "ranked search, three common words": lambda client, _: client.call(
            "search-notes", ".md", query=" ".join(vault.words[:3])
        ),
        "ranked search, misspelt": lambda client, _: client.call(
            "search-notes", "similar", query="x" + vault.words[-1][1:]
        ),
        "ranked search, Chinese": unspaced("search-notes", vault.chinese),
        "ranked search, Japanese": unspaced("search-notes", vault.japanese),
        "exact search, Chinese": unspaced("search-vault", vault.chinese),
        "exact search, Japanese": unspaced("search-vault", vault.japanese),
        "5,000 backlinks, first page": lambda client, _: client.call("find-backlinks", ".md", filename="Hub"),
        "5,000 backlinks, get-context": lambda client, _: client.call("get-context", ".md", filename="Hub"),
        "backlinks of one of many index.md": lambda client, note: client.call(
            "find-backlinks", note.path, filename=f"{note.folder}/index"
        ),
        "a misspelt path, with suggestions": misspelt,
        "5 MB note, outline": lambda client, _: client.call("read-note", "Part 1", filename="Long", outline=True),
        "5 MB note, one section": lambda client, _: client.call(
            "read-note", "Part 4000", filename="Long", heading="Part 4000"
        ),
        "5 MB note, append": lambda client, _: client.call(
            "edit-note", "Change:", filename="Long", operation="append", content="One more line."
        ),
    }


def read(client: Client, note: Note) -> None:
    client.call("read-note", note.phrase, filename=note.path)


MIXED: list[Case] = [
    *[read] * 5,
    *[lambda client, note: client.call("search-notes", note.path, query=note.title)] * 2,
    lambda client, note: client.call("search-vault", note.path, query=note.phrase),
    lambda client, note: client.call("get-context", note.path, filename=note.path),
    lambda client, note: client.call("edit-note", "Change:", filename=note.path, operation="append", content="More."),
]


def repeat(client: Client, vault: Vault, cases: list[Case], is_over: Callable[[], bool]) -> list[float]:
    times: list[float] = []
    while not times or not is_over():
        client.seconds = 0
        random.choice(cases)(client, random.choice(vault.notes))
        times.append(client.seconds)
    return times


def arrival(client: Client, vault: Vault) -> float:
    """The files are written beside the vault, and their folder is then moved in."""
    count = min(ARRIVALS, len(vault.notes))
    for number in range(count):
        vault.write(f"../arriving/{number // 100:03}/{number:05}.md", f"{vault.prose(200)} newcomer{number}\n")
    started = time.perf_counter()
    (vault.root.parent / "arriving").rename(vault.root / "Arrived")
    while f"{count - 1:05}.md" not in client.call("search-notes", query=f"newcomer{count - 1}"):
        time.sleep(0.02)
    return (time.perf_counter() - started) * 1000
