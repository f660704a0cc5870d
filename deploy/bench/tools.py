"""An ordinary call of every tool. Each case gets a note that the last ones did not."""

import base64
import hashlib
import http.server
import itertools
import os
import re
import threading
from collections.abc import Callable

from clients import Client
from vault import Note, Vault

FILE_BYTES = 1_000_000
SMALL_FILE = base64.b64encode(bytes(range(256)) * 8).decode()

Case = Callable[[Client, Note], object]


class Download(http.server.BaseHTTPRequestHandler):
    content = os.urandom(FILE_BYTES)

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(FILE_BYTES))
        self.end_headers()
        self.wfile.write(self.content)

    def log_message(self, *_: object, **__: object) -> None:
        pass


def after(label: str, text: str) -> str:
    return str(re.findall(rf"{label} ([^\s:]+(?::[^\s]+)?)", text)[0])


def cases(vault: Vault) -> dict[str, Case]:
    """A case's name starts with its tool's. One that needs a first step sets the clock back after it."""
    server = http.server.HTTPServer(("127.0.0.1", 0), Download)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    numbers = itertools.count()

    def new(extension: str = "") -> str:
        return f"New/{next(numbers)}{extension}"

    def made(client: Client, tool: str, extension: str, content: str) -> str:
        client.call(tool, filename=(path := new(extension)), content=content)
        client.seconds = 0
        return path

    def a_file(client: Client) -> str:
        return made(client, "create-file", ".bin", SMALL_FILE)

    def upload(client: Client, tool: str, **arguments: str) -> None:
        content = os.urandom(FILE_BYTES)
        reserved = client.call(tool, "URL:", size=FILE_BYTES, sha256=hashlib.sha256(content).hexdigest(), **arguments)
        client.put(after("URL:", reserved), content)

    def replace(client: Client, _: Note) -> None:
        facts = client.call("read-file", filename=(path := a_file(client)))
        client.seconds = 0
        old = {"expectedSha256": after("sha256:", facts), "expectedMtime": after("Last-Modified:", facts)}
        upload(client, "replace-file", filename=path, **old)

    def append(client: Client, note: Note) -> int:
        done = client.call("edit-note", "Change:", filename=note.path, operation="append", content="One more line.")
        return int(after("Change:", done))

    def after_append(act: Callable[[Client, Note, int], object]) -> Case:
        def case(client: Client, note: Note) -> None:
            change, client.seconds = append(client, note), 0
            act(client, note, change)

        return case

    def there_and_back(client: Client, act: Callable[[str, str], object], here: str, there: str) -> None:
        act(here, there)
        act(there, here)
        client.seconds /= 2

    def move_note(client: Client, note: Note) -> None:
        def move(old: str, new: str) -> None:
            client.call("move-note", "Change:", filename=old, newFilename=new)

        there_and_back(client, move, note.path, f"{note.path[:-3]} moved.md")

    def move_folder(client: Client, note: Note) -> None:
        def move(old: str, new: str) -> None:
            client.call("move-folder", "Change:", folder=old, newFolder=new)

        there_and_back(client, move, note.folder, f"{note.folder} moved")

    def rename_tag(client: Client, _: Note) -> None:
        there_and_back(
            client, lambda old, new: client.call("rename-tag", "Change:", oldTag=old, newTag=new), "topic0", "t"
        )

    def remove_tag(client: Client, note: Note) -> None:
        client.call("add-tags", files=[note.path], tags=["passing"])
        client.seconds = 0
        client.call("remove-tags", "Change:", files=[note.path], tags=["passing"])

    def set_field(client: Client, note: Note) -> None:
        client.call("set-frontmatter-field", "Change:", filename=note.path, field="seen", value=next(numbers))

    def remove_field(client: Client, note: Note) -> None:
        set_field(client, note)
        client.seconds = 0
        client.call("remove-frontmatter-field", "Change:", filename=note.path, field="seen")

    def patch(client: Client, note: Note) -> None:
        replacement = {"oldText": "## Details\n", "newText": "## Details\nPatched.\n"}
        client.call("patch-note", "Change:", filename=note.path, replacements=[replacement])

    def create_task(client: Client, note: Note) -> str:
        return after(
            "Created task", client.call("create-agent-task", instruction=f"Tidy {note.title}", files=[note.path])
        )

    def update_task(client: Client, note: Note) -> None:
        task, client.seconds = create_task(client, note), 0
        client.call("update-agent-task", "Tidy", id=task, status="processing")

    def several() -> list[str]:
        return [note.path for note in vault.random.sample(vault.notes, 5)]

    by_title = {note.title: note.path for note in vault.notes}
    highly_rated = [
        {"field": "status", "op": "equals", "value": "open"},
        {"field": "rating", "op": "greater", "value": "90"},
    ]
    url = f"http://127.0.0.1:{server.server_port}/file"
    return {
        "list-vaults": lambda client, _: client.call("list-vaults", "notes"),
        "get-setup-status": lambda client, _: client.call("get-setup-status"),
        "whoami": lambda client, _: client.call("whoami", "owner"),
        "search-notes": lambda client, note: client.call("search-notes", note.path, query=note.title),
        "search-vault": lambda client, note: client.call("search-vault", note.path, query=note.phrase),
        "search-vault, regex": lambda client, note: client.call(
            "search-vault", note.path, query=rf"\b{note.phrase}\s\w+", regex=True
        ),
        "read-note": lambda client, note: client.call("read-note", note.phrase, filename=note.path),
        "read-note, an old version": after_append(
            lambda client, note, change: client.call("read-note", note.phrase, filename=note.path, version=change)
        ),
        "read-file": lambda client, _: client.call("read-file", "2048 bytes", filename=a_file(client)),
        "list-notes, a folder": lambda client, note: client.call("list-notes", note.path, path=note.folder),
        "list-files": lambda client, _: client.call("list-files", "Area 0"),
        "list-files, by extension": lambda client, _: client.call("list-files", ".bin", extension="bin", limit=5),
        "new-notes": lambda client, _: client.call("new-notes", ".md"),
        "changed-notes, none": lambda client, _: client.call("changed-notes", "No notes", since="2200-01-01"),
        "list-tags": lambda client, _: client.call("list-tags", "common"),
        "search-tags": lambda client, _: client.call("search-tags", ".md", tags=["topic1"]),
        "find-backlinks": lambda client, note: client.call(
            "find-backlinks", "" if note.linked == note.title else note.path, filename=by_title[note.linked]
        ),
        "resolve-wikilink": lambda client, note: client.call("resolve-wikilink", note.path, target=note.title),
        "query-graph": lambda client, _: client.call("query-graph", vault.titles[1], question=vault.titles[1]),
        "read-notes, 5": lambda client, _: client.call("read-notes", "## Details", files=several()),
        "get-context": lambda client, note: client.call("get-context", note.linked, filename=note.path),
        "get-context, a query": lambda client, note: client.call("get-context", note.path, query=note.title),
        "get-context, depth 3": lambda client, note: client.call(
            "get-context", note.linked, filename=note.path, depth=3, maxChars=45_000
        ),
        "describe-vault": lambda client, _: client.call("describe-vault", "rating"),
        "query-notes, where": lambda client, _: client.call("query-notes", "open", where=highly_rated),
        "query-notes, sort": lambda client, _: client.call("query-notes", "2026-12", sort="-created"),
        "list-checkboxes": lambda client, _: client.call("list-checkboxes", "2026-0", dueBefore="2026-03-01"),
        "check-links, broken": lambda client, _: client.call("check-links"),
        "check-links, orphans": lambda client, _: client.call("check-links", ".md", kind="orphans"),
        "list-changes": lambda client, _: client.call("list-changes", "owner"),
        "create-note": lambda client, _: client.call(
            "create-note", "Change:", filename=new(), content=vault.prose(200)
        ),
        "edit-note": append,
        "patch-note": patch,
        "daily-note": lambda client, _: client.call("daily-note", "Change:", append="One more line."),
        "move-note": move_note,
        "move-file": lambda client, _: client.call(
            "move-file", "Change:", filename=a_file(client), newFilename=new(".bin")
        ),
        "move-folder, 100 notes": move_folder,
        "delete-note": lambda client, _: client.call(
            "delete-note", "Change:", filename=made(client, "create-note", "", "x")
        ),
        "delete-file": lambda client, _: client.call("delete-file", "Change:", filename=a_file(client)),
        "create-folder": lambda client, _: client.call("create-folder", "Change:", folder=new()),
        "add-tags": lambda client, note: client.call(
            "add-tags", "Change:", files=[note.path], tags=[f"t{next(numbers)}"]
        ),
        "remove-tags": remove_tag,
        "rename-tag, 50 notes": rename_tag,
        "set-frontmatter-field": set_field,
        "remove-frontmatter-field": remove_field,
        "create-file": lambda client, _: client.call(
            "create-file", "Change:", filename=new(".bin"), content=SMALL_FILE
        ),
        "fetch-file, 1 MB": lambda client, _: client.call("fetch-file", "Change:", filename=new(".bin"), url=url),
        "upload-file, 1 MB": lambda client, _: upload(client, "upload-file", filename=new(".bin")),
        "replace-file, 1 MB": replace,
        "undo-change": after_append(lambda client, _, change: client.call("undo-change", "Change:", change=change)),
        "create-agent-task": create_task,
        "list-agent-tasks": lambda client, _: client.call("list-agent-tasks", "Tidy", limit=10),
        "update-agent-task": update_task,
    }
