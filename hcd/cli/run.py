from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated

from consumers.kafka.settings import SOURCE_MEMORY_BYTES
from consumers.source import Source
from hcd.cli.foreground import foreground
from hcd.cli.options import FieldOptions, TopicOptions
from hcd.settings import ROLES, Option, Pipeline, ServerSettings, one_of


def _roles(text: str) -> str:
    return ",".join(dict.fromkeys(one_of(*ROLES)(role.strip()) for role in text.split(",")))


def run(
    topic: TopicOptions,
    pipeline: Pipeline,
    reading: FieldOptions,
    server: ServerSettings,
    until_end: Annotated[bool, Option("Stop at the topic's current end, after a last checkpoint and tree.")] = False,
    roles: Annotated[str, Option("The roles that this process takes.", "ROLE,...", _roles)] = ",".join(ROLES),
    fields_changed: Annotated[bool, Option("Confirm that the topic's fields have other names than before.")] = False,
    retry_rejects: Annotated[bool, Option("First read the rejected messages again, under these options.")] = False,
) -> None:
    """Read a topic, exactly once, and keep publishing its tree."""
    from hcd.daemon.roles import Feed, run_roles
    from hcd.daemon.terms import Terms

    with foreground(daemon=True) as (vitals, stop):
        feed = None
        if "ingest" in roles:
            from consumers.kafka.source import KafkaSource

            fields = reading.fields(timed=pipeline.sketch.timed, deletions=pipeline.sketch.deletions)
            settings, source = topic.settings(), partial(KafkaSource, fields=fields, until_end=until_end)

            def split(workers: int) -> list[Callable[[], Source]]:
                return [partial(source, replace(settings, share=(index, workers))) for index in range(workers)]

            terms = Terms(reading.field_names, fields_changed, retry_rejects=retry_rejects)
            feed = Feed(partial(source, settings), SOURCE_MEMORY_BYTES, reading.meaning, split, terms)
        run_roles(pipeline, roles.split(","), feed, server.if_on(), vitals, stop, until_end=until_end)
