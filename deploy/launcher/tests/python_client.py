"""Lists tools, searches, edits and moves a note with the official Python client.

usage: python_client.py PROTOCOL_VERSION http URL TOKEN
       python_client.py PROTOCOL_VERSION stdio BINARY HOME

It prints `halfway` after the edit, and goes on when its input ends.
"""

import asyncio
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


def http(url, token):
    client = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False)
    return streamable_http_client(url, http_client=client)


def stdio(binary, home):
    return StdioServerParameters(command=binary, args=["shim"], env={"HOME": home})


async def main(version, transport, *arguments):
    server = {"http": http, "stdio": stdio}[transport](*arguments)
    async with Client(server, mode="auto" if version == "2026-07-28" else "legacy") as client:
        assert client.protocol_version == version, client.protocol_version
        assert "move-note" in [tool.name for tool in (await client.list_tools()).tools]

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return result.content[0].text

        assert (await call("search-notes", query="quinces")).startswith("Plan.md\t")
        await call("edit-note", filename="Plan", operation="append", content="Done.")
        print("halfway", flush=True)
        await asyncio.to_thread(sys.stdin.read)
        moved = await call("move-note", filename="Plan", newFilename="Done/Orchard")
        assert moved == "Moved: Plan.md → Done/Orchard.md"
        assert (await client.call_tool("read-note", {"filename": "Plan"})).is_error


asyncio.run(main(*sys.argv[1:]))
