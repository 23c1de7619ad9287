"""Generated service logs. Many jobs fail and are retried with success; a few are never heard of again."""

import random
from functools import cache
from typing import NamedTuple

SEED = 7
SERVICES = ("checkout", "payments", "search", "shipping")
FILES_PER_SERVICE = 8
LINES_PER_FILE = 400
RETRIED_PER_FILE = 9
FILES_WITH_A_LOSS = 2  # for each service

_ROUTES = ("/v1/orders", "/v1/orders/items", "/v1/customers", "/v1/quotes", "/v1/stock", "/healthz")
_CAUSES = ("upstream timed out", "connection reset by peer", "lock wait exceeded", "pool exhausted")
_RECOVERIES = ("succeeded on retry", "completed by the standby worker", "replayed from the queue and done")


class Logs(NamedTuple):
    files: dict[str, str]
    jobs_lost: frozenset[str]


def paths_of(service: str) -> list[str]:
    return [f"logs/{service}/{hour:02d}.log" for hour in range(FILES_PER_SERVICE)]


@cache
def logs() -> Logs:
    chance = random.Random(SEED)
    numbers = iter(chance.sample(range(10**5, 10**6), len(SERVICES) * FILES_PER_SERVICE * LINES_PER_FILE))
    files, lost = {}, set()
    for service in SERVICES:
        lossy = chance.sample(range(FILES_PER_SERVICE), FILES_WITH_A_LOSS)
        for hour, path in enumerate(paths_of(service)):
            jobs = [f"job-{next(numbers)}" for _ in range(LINES_PER_FILE)]
            events = [_routine_event(job, chance) for job in jobs]
            places = chance.sample(range(LINES_PER_FILE), 2 * RETRIED_PER_FILE + 1)
            for first, second in map(sorted, zip(places[1::2], places[2::2], strict=True)):
                events[first] = _failure(jobs[first], chance)
                events[second] = f"INFO  {jobs[first]} {chance.choice(_RECOVERIES)}"
            if hour in lossy:
                events[places[0]] = _failure(jobs[places[0]], chance)
                lost.add(jobs[places[0]])
            seconds = sorted(chance.sample(range(3600), LINES_PER_FILE))
            files[path] = "".join(
                f"2026-11-03T{hour:02d}:{second // 60:02d}:{second % 60:02d}Z {service} {event}\n"
                for second, event in zip(seconds, events, strict=True)
            )
    return Logs(files, frozenset(lost))


def _routine_event(job: str, chance: random.Random) -> str:
    route, took, size = (
        chance.choice(_ROUTES),
        round(chance.lognormvariate(4, 0.8)),
        chance.randrange(200, 90_000),
    )
    return f"{'WARN ' if took > 250 else 'INFO '} {job} GET {route} status=200 took={took}ms bytes={size}"


def _failure(job: str, chance: random.Random) -> str:
    return f"ERROR {job} POST {chance.choice(_ROUTES[:-1])} failed: {chance.choice(_CAUSES)}"
