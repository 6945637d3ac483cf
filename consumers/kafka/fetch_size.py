"""How many bytes to ask each broker for, so that their answers fit in memory once unpacked.

The client unpacks a whole answer at once, and its limits count packed bytes. So reading starts with answers that are
safe however well they compress, and asks for more once it has seen full ones.
"""

from collections import Counter
from typing import Any

import msgspec

from consumers.kafka.settings import ANSWER_BYTES, MOST_FETCH_BYTES, TopicSettings

_LEAST_BYTES = 1000  # the client's limit. A broker sends one whole batch of records in any case
_MOST_EXPANSION = 8192  # a producer's batch of 1 MB of one repeated text, under zstd
_OVERHEAD_BYTES = 300  # of each message in the client
_STATISTICS_MS = 200
_ANSWERS_TO_JUDGE = 8  # the bytes of one may be counted a moment before its messages are


class _Broker(msgspec.Struct):
    rxbytes: int
    req: dict[str, int] = {}
    toppars: dict[str, msgspec.Raw] = {}


class _Statistics(msgspec.Struct):
    """https://github.com/confluentinc/librdkafka/blob/master/STATISTICS.md"""

    rx_bytes: int
    rxmsgs: int
    rxmsg_bytes: int
    brokers: dict[str, _Broker]


class FetchSize:
    """Follows one client after another, since a client's size is fixed."""

    def __init__(self, settings: TopicSettings, brokers: int = 1) -> None:
        self._given = "fetch.max.bytes" in settings.client
        self._brokers, self._expansion = max(1, brokers), float(_MOST_EXPANSION)
        self._current = self._wanted
        self._totals, self._unjudged = Counter[str](), Counter[str]()

    def for_new_client(self) -> dict[str, Any]:
        self._current, self._totals, self._unjudged = self._wanted, Counter(), Counter()
        if self._given:
            return {}
        return {"fetch.max.bytes": self._current, "statistics.interval.ms": _STATISTICS_MS, "stats_cb": self.observe}

    @property
    def outdated(self) -> bool:
        return not self._current / 1.5 <= self._wanted < 3 * self._current

    @property
    def _wanted(self) -> int:
        return int(min(MOST_FETCH_BYTES, max(_LEAST_BYTES, ANSWER_BYTES / self._brokers / self._expansion)))

    def observe(self, statistics: str) -> None:
        now = msgspec.json.decode(statistics, type=_Statistics)
        leaders = {name: broker for name, broker in now.brokers.items() if broker.toppars}
        totals = Counter(packed=now.rx_bytes, unpacked=now.rxmsg_bytes + _OVERHEAD_BYTES * now.rxmsgs)
        for name, broker in leaders.items():
            totals.update({f"bytes {name}": broker.rxbytes, f"answers {name}": broker.req.get("Fetch", 0)})
        new, self._totals = totals - self._totals, totals
        self._brokers = max(self._brokers, len(leaders))
        if new["unpacked"] >= new["packed"] / 2:  # or it was idle
            self._unjudged += new
        seen = self._unjudged
        if seen["packed"] >= _ANSWERS_TO_JUDGE * self._current or seen["unpacked"] >= _ANSWERS_TO_JUDGE * ANSWER_BYTES:
            expansion = seen["unpacked"] / max(1, seen["packed"])
            full = any(seen[f"bytes {name}"] > self._current / 2 * seen[f"answers {name}"] for name in leaders)
            self._expansion = expansion if full else max(expansion, self._expansion)
            seen.clear()
