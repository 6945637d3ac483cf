"""SASL, TLS and ACLs on Apache Kafka, and secrets that stay secret."""

import time

import pytest
from confluent_kafka.admin import AclBinding, AclBindingFilter
from structlog.testing import capture_logs

from consumers.kafka.produce import produce
from consumers.source import SourceError
from tests.support.command import eventually
from tests.support.kafka import PASSWORD, USER, wait_for
from tests.support.reading import chain


def secured(kafka, protocol="SASL_PLAINTEXT", **changes):
    client = {"security.protocol": protocol}
    if "SASL" in protocol:
        client |= {"sasl.mechanism": "PLAIN", "sasl.username": USER, "sasl.password": PASSWORD}
    if "SSL" in protocol:
        client["ssl.ca.location"] = str(kafka.certificate)
    return {"brokers": f"127.0.0.1:{kafka.ports[protocol]}", "client": client | changes}


def rule(kind, name, operation, permission):
    return AclBinding(kind, name, "LITERAL", f"User:{USER}", "*", operation, permission)


@pytest.mark.parametrize("protocol", ["SASL_PLAINTEXT", "SSL", "SASL_SSL"])
def test_reading_over_a_secured_listener_shows_no_secret(kafka, read, protocol):
    topic, settings = kafka.topic(), secured(kafka, protocol, debug="security,conf,broker")
    topic.send(chain(0, 3))
    with capture_logs() as logs:
        reading = read(topic, **settings).to_end()
        reading.source.close()
    assert reading.numbers == [0, 1, 2]
    assert any(line["event"] == "kafka client" for line in logs)
    assert PASSWORD not in repr([logs, reading.positions, topic.settings(**settings), reading.source.progress()])


def test_wrong_credentials_are_named_without_waiting_for_a_timeout(kafka, read, monkeypatch, capfd):
    monkeypatch.setattr("consumers.kafka.cluster.START_SECONDS", 3600)
    topic, settings = kafka.topic(), secured(kafka, **{"sasl.password": "wrong-horse"})
    for attempt in (lambda: read(topic, **settings), lambda: produce([], topic.settings(**settings))):
        with pytest.raises(SourceError, match="refused the credentials") as refusal:
            attempt()
        assert "wrong-horse" not in str(refusal.value) + "".join(capfd.readouterr())


def test_an_untrusted_certificate_is_named(kafka, read, impatient):
    settings = secured(kafka, "SSL")
    del settings["client"]["ssl.ca.location"]
    with pytest.raises(SourceError, match="certificate verify failed"):
        read(kafka.topic(), **settings)


def test_plain_text_to_a_secured_listener_names_the_setting(kafka, read, impatient):
    with pytest.raises(SourceError, match=r"cannot reach Kafka.*security\.protocol"):
        read(kafka.topic(), brokers=secured(kafka)["brokers"])


def test_reading_needs_no_right_to_the_group_or_to_the_settings(kafka, read):
    topic = kafka.topic()
    topic.send(chain(0, 3))
    wait_for(
        kafka.admin.create_acls([rule("TOPIC", topic.name, "READ", "ALLOW"), rule("GROUP", "shut", "ALL", "DENY")])
    )

    def read_with_a_warning():
        with capture_logs() as logs:
            reading = read(topic, **secured(kafka, **{"group.id": "shut"})).to_end()
        return any("whether the topic is compacted" in line["event"] for line in logs) and reading

    reading = eventually(read_with_a_warning)
    reading.source.committed(reading.positions)
    assert reading.numbers == [0, 1, 2]


def test_a_right_that_is_withdrawn_is_lasting_trouble_and_refuses_a_start(kafka, read):
    topic = kafka.topic()
    topic.send(chain(0, 2))
    reading = read(topic, until_end=False, **secured(kafka)).to_count(2)
    ban = rule("TOPIC", topic.name, "READ", "DENY")
    wait_for(kafka.admin.create_acls([rule("TOPIC", topic.name, "ALL", "ALLOW"), ban]))
    sent = 2
    while not reading.trouble:  # the rule takes a moment to apply
        topic.send(chain(sent, sent := sent + 1))
        reading.until(lambda: reading.trouble or len(reading.edges) == sent)
    later = time.monotonic() + 1
    reading.until(lambda: time.monotonic() > later)
    assert "authorization failed" in reading.trouble
    with pytest.raises(SourceError, match=f"cannot read {topic.name}.*authorization failed"):
        read(topic, **secured(kafka)).to_end()
    wait_for(kafka.admin.delete_acls([AclBindingFilter("TOPIC", topic.name, "LITERAL", None, None, "READ", "DENY")]))
    assert reading.to_count(sent).until(lambda: not reading.trouble).numbers == list(range(sent))
