"""Lists tools, searches, edits and moves a note with the official Python client.

usage: python_client.py URL TOKEN PROTOCOL_VERSION
"""

import asyncio
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main(url, token, version):
    mode = "auto" if version == "2026-07-28" else "legacy"
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        assert client.protocol_version == version, client.protocol_version
        assert "move-note" in [tool.name for tool in (await client.list_tools()).tools]

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return result.content[0].text

        assert (await call("search-notes", query="quinces")).startswith("Plan.md\t")
        await call("edit-note", filename="Plan", operation="append", content="Done.")
        assert (
            await call("move-note", filename="Plan", newFilename="Done/Orchard") == "Moved: Plan.md → Done/Orchard.md"
        )
        assert (await client.call_tool("read-note", {"filename": "Plan"})).is_error


asyncio.run(main(*sys.argv[1:]))
