"""Serves one vault on loopback, in each way that clients reach it."""

import contextlib
import json
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from clients import Client, Http, Json, Shim

PATIENCE_SECONDS = 600

Connect = Callable[[], Client]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


@contextlib.contextmanager
def running(command: list[str], home: Path, port: int) -> Iterator[None]:
    log = home / f"{port}.log"
    with log.open("ab") as output:
        variables = os.environ | {"HOME": str(home)}
        process = subprocess.Popen(command, stdout=output, stderr=output, cwd=home, env=variables)
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_listening(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start: {log.read_text()[-1000:]}")
            time.sleep(0.01)
        yield
    finally:
        process.terminate()
        process.wait()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def vaultgate(binary: str, home: Path, vault: Path) -> Iterator[dict[str, Connect]]:
    """`up` with the built-in sign-in, and a second gateway that reaches the same vault service over mutual TLS."""

    def run(*arguments: str) -> str:
        password = "a password for the benchmark\n"
        return subprocess.run([binary, *arguments], input=password, capture_output=True, text=True, check=True).stdout

    def link(host: str) -> Json:
        files = {name: str(home / "certs" / host / f"{name}.pem") for name in ("ca", "cert", "key")}
        return {"address": f"127.0.0.1:{link_port}", "tls": files}

    def configure(name: str, port: int, keys: Json) -> tuple[list[str], str]:
        config = {"listenPort": port, "stateDir": str(home / name), "auth": {"mode": "builtin"}, **keys}
        config |= {"rateLimitPerMinute": 0, "fetchAllowAddresses": ["127.0.0.1"]}
        (home / f"{name}.json").write_text(json.dumps(config))
        option = ["--config", str(home / f"{name}.json")]
        run("user", "add", "owner", "--password-stdin", *option)
        return option, run("token", "create", "owner", *option).strip()

    near_port, far_port, link_port = free_port(), free_port(), free_port()
    run("certs", str(home / "certs"))
    vaults = {"notes": {"path": str(vault)}}
    near, near_token = configure("near", near_port, {"vaults": vaults, "vaultListen": link("vault")})
    far, far_token = configure("far", far_port, {"vaultServices": [link("gateway")]})
    with running([binary, "up", *near], home, near_port), running([binary, "gateway", *far], home, far_port):
        yield {
            "HTTP": lambda: Http(near_port, near_token),
            "shim": lambda: Shim(binary, near_port, near_token),
            "TLS": lambda: Http(far_port, far_token),
        }
