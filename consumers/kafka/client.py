"""Settings for librdkafka, and what it says back: logs and errors, with every secret taken out."""

import logging
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import structlog
from confluent_kafka import KafkaError, KafkaException

from consumers.kafka.settings import TopicSettings
from consumers.source import SourceError

Client = TypeVar("Client")

log = structlog.get_logger()

# What exactly-once rests on, with what would happen otherwise.
_FORCED = {
    "allow.auto.create.topics": ("false", "a mistyped topic would be created"),
    "auto.offset.reset": ("error", "lost records would be skipped in silence (see --start and --accept-gap)"),
    "check.crcs": ("true", "damaged records would be counted"),
    "enable.auto.commit": ("false", "the group's offsets would run ahead of the checkpoint"),
    "enable.auto.offset.store": ("false", "the group's offsets would run ahead of the checkpoint"),
    "enable.partition.eof": ("true", "the end of a partition could go unseen"),
    "isolation.level": ("read_committed", "aborted transactions would be counted"),
}
CONSUMER_SETTINGS = {name: forced for name, (forced, _) in _FORCED.items()}
_ALIASES = {"auto.commit.enable": "enable.auto.commit", "metadata.broker.list": "bootstrap.servers"}
_SECRET_KEY = re.compile(r"password|passphrase|secret|token$|jaas|key\.pem|ssl_key|bearer\.config|user\.info")
_OPENING = {"client.id": "hcd", "socket.keepalive.enable": "true", "enable.metrics.push": "false"}


def check_settings(settings: TopicSettings) -> None:
    """Refuse what no reader could use, or none could use safely."""
    if not settings.topics:
        raise SourceError("name a topic with --topic")
    for topic in settings.topics:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic):
            raise SourceError(f"--topic {topic!r}: a name has letters, digits, '.', '_' and '-'. Give --topic for each")
    worker, workers = settings.share
    if not 0 <= worker < workers:
        raise SourceError(f"there is no worker {worker} among {workers}: they count from 0")
    for key, value in settings.client.items():
        name = key.removeprefix("topic.")  # librdkafka takes a topic's settings with this prefix too
        name = _ALIASES.get(name, name)
        if name in _FORCED and str(value).lower() != _FORCED[name][0]:
            forced, harm = _FORCED[name]
            raise SourceError(f"--kafka {key} must stay {forced}: otherwise {harm}")


class Connection:
    """Makes clients, and is the logger and the error callback of each."""

    def __init__(self, settings: TopicSettings) -> None:
        self.brokers = settings.brokers
        self.last_error: KafkaError | None = None
        self._given = {key: str(value) for key, value in settings.client.items()}
        self._secrets = sorted((v for k, v in self._given.items() if v and _SECRET_KEY.search(k)), key=len)[::-1]
        if not settings.brokers.strip():
            raise SourceError("--brokers is empty: give HOST:PORT")
        if "@" in settings.brokers:
            raise SourceError("--brokers takes HOST:PORT alone. Give credentials with --kafka KEY=VALUE")
        for key in self._given:
            if _ALIASES.get(key, key) == "bootstrap.servers" and self._given[key] != settings.brokers:
                raise SourceError(f"--kafka {key} differs from --brokers: give the brokers once")

    def open(self, kind: Callable[..., Client], defaults: Mapping[str, Any], forced: Mapping[str, Any]) -> Client:
        config = {**_OPENING, **defaults, **self._given, **forced, "bootstrap.servers": self.brokers}
        try:
            return kind({**config, "logger": self, "error_cb": self._note_error})
        except (KafkaException, TypeError, ValueError) as error:
            raise SourceError(f"a --kafka setting is wrong: {self.describe(error)}") from None

    def describe(self, problem: Any) -> str:
        """An error or a log line as text that is safe to show."""
        if isinstance(problem, KafkaException):
            problem = problem.args[0]
        text = problem.str() if isinstance(problem, KafkaError) else str(problem)
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return text

    @property
    def refused(self) -> bool:
        """Whether the brokers have turned the credentials down."""
        error = self.last_error
        return error is not None and error.code() == KafkaError._AUTHENTICATION

    def failure(self, problem: Any) -> str:
        """Why a request failed. A timeout's cause is the connection's last error."""
        if self.refused:
            cause = self.describe(self.last_error)
            return f"Kafka at {self.brokers} refused the credentials: {cause}. Check the --kafka sasl.* settings"
        cause = self.describe(self.last_error or problem)
        return f"cannot reach Kafka at {self.brokers}: {cause}. Check --brokers and --kafka security.protocol"

    def _note_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:  # whose cause comes in an error of its own
            self.last_error = error

    def log(self, level: int, template: str, facility: str, client: str, text: str) -> None:
        """Called by the client, as it would call a logging.Logger."""
        # A failed connection is logged at every retry and reported as trouble, and every client gets all settings.
        if facility in ("FAIL", "CONFWARN"):
            level = logging.DEBUG
        if "debug" in self._given:
            level = max(level, logging.INFO)
        if level > logging.DEBUG:
            log.log(level, "kafka client", facility=facility, detail=self.describe(text))
