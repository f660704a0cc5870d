"""Signs in with the official Python client's own OAuth flow, then creates a note for each line of its input.

usage: python_sign_in.py URL

It opens $BROWSER the first time that it must. After that it says so, and stops.
"""

import asyncio
import os
import sys

from mcp import Client
from mcp.client.oauth import BrowserAuth

browsers = []


async def open_url(url):
    if browsers:
        print("must sign in again", flush=True)
        os._exit(0)
    browsers.append(await asyncio.create_subprocess_exec(os.environ["BROWSER"], url))


async def main(url):
    async with Client(url, auth=BrowserAuth("Python client", open_url=open_url)) as client:
        while name := (await asyncio.to_thread(sys.stdin.readline)).strip():
            print((await client.call_tool("create-note", {"filename": name})).content[0].text, flush=True)


asyncio.run(main(sys.argv[1]))
