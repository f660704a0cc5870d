"""Turns repeated calls into one figure, in milliseconds."""

import statistics
import time

from clients import Client
from tools import Case
from vault import Vault

MIN_CALLS, MAX_CALLS, SECONDS_PER_ROW = 3, 21, 0.5


def median(client: Client, vault: Vault, case: Case) -> float:
    times: list[float] = []
    deadline = time.monotonic() + SECONDS_PER_ROW
    while len(times) < MIN_CALLS or (len(times) < MAX_CALLS and time.monotonic() < deadline):
        client.seconds = 0
        case(client, vault.random.choice(vault.notes))
        times.append(client.seconds * 1000)
    return statistics.median(times)


def percentile_99(seconds: list[float]) -> float:
    return sorted(seconds)[len(seconds) * 99 // 100] * 1000
