"""MCP clients that time each call, from the first byte sent to the last one received."""

import http.client
import json
import os
import subprocess
import time
from abc import ABC, abstractmethod
from typing import Any

Json = dict[str, Any]


class WrongAnswer(Exception):
    pass


class Client(ABC):
    def __init__(self) -> None:
        self.sent = 0
        # Spent waiting since it was last set to 0.
        self.seconds = 0.0
        greeting = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "bench", "version": "1"},
        }
        self.request("initialize", greeting)
        self.exchange(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}).encode(), False)

    @abstractmethod
    def exchange(self, message: bytes, is_request: bool) -> bytes: ...

    def request(self, method: str, params: Json) -> Json:
        self.sent += 1
        message = json.dumps({"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}).encode()
        started = time.perf_counter()
        answer = self.exchange(message, True)
        self.seconds += time.perf_counter() - started
        result: Json = json.loads(answer[answer.index(b"{") :])["result"]
        return result

    def call(self, tool: str, expected: str = "", **arguments: object) -> str:
        """The result's text. A time counts only with a right answer, so a failure ends the run."""
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        text = "\n".join(item.get("text", "") for item in result["content"])
        if result.get("isError") or expected not in text:
            raise WrongAnswer(f"{tool} {str(arguments)[:200]}: expected {expected!r}, got {text[:400]!r}")
        return text

    def put(self, url: str, content: bytes) -> None:
        _, _, host, path = url.split("/", 3)
        connection, started = http.client.HTTPConnection(host), time.perf_counter()
        connection.request("PUT", f"/{path}", content)
        response = connection.getresponse()
        text = response.read()
        self.seconds += time.perf_counter() - started
        connection.close()
        if response.status >= 300:
            raise WrongAnswer(f"upload: {text!r}")


class Http(Client):
    def __init__(self, port: int, token: str = "") -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port)
        self.headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        self.headers |= {"Authorization": f"Bearer {token}"} if token else {}
        super().__init__()

    def exchange(self, message: bytes, is_request: bool) -> bytes:
        self.connection.request("POST", "/mcp", message, self.headers)
        response = self.connection.getresponse()
        if session := response.getheader("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        return response.read()


class Shim(Client):
    """It ends with this process, when its input closes."""

    def __init__(self, binary: str, port: int, token: str) -> None:
        variables = os.environ | {"MCP_URL": f"http://127.0.0.1:{port}/mcp", "MCP_TOKEN": token}
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        self.process = subprocess.Popen([binary, "shim"], stdin=pipe, stdout=pipe, stderr=nowhere, env=variables)
        super().__init__()

    def exchange(self, message: bytes, is_request: bool) -> bytes:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(message + b"\n")
        self.process.stdin.flush()
        return self.process.stdout.readline() if is_request else b""
