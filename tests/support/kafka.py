"""Brokers for tests: `kafka` is Apache Kafka, `mock_kafka` the embedded one, and `any_kafka` each in turn."""

import ctypes
import shutil
import subprocess
import uuid

import pytest
from confluent_kafka import KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic, OffsetSpec

from consumers.kafka.embedded import embedded_broker
from consumers.kafka.settings import TopicSettings
from ops.kafka.start import Broker
from tests.support.command import eventually
from tests.support.parts import free_port, missing

USER, PASSWORD = "reader", "correct-horse-battery"


def wait_for(futures):
    return [future.result() for future in futures.values()]


class Topic:
    def __init__(self, kafka, name):
        self.kafka, self.name = kafka, name

    def settings(self, **more):
        return TopicSettings(**{"brokers": self.kafka.address, "topics": (self.name,), **more})

    def producer(self, **config):
        return Producer({"bootstrap.servers": self.kafka.address, "linger.ms": 2, "log_level": 2, **config})

    def send(self, payloads, partition=0, producer=None, **message):
        producer, errors = self.producer() if producer is None else producer, []
        producer.list_topics(self.name, timeout=30)  # or it waits for its next periodic look
        for payload in payloads:
            producer.produce(
                self.name, payload, partition=partition, on_delivery=lambda e, _: errors.append(e), **message
            )
        assert producer.flush(60) == 0
        assert not any(errors), errors

    def drop_before(self, offset, partition=0):
        """As retention would."""
        self.kafka.drop_before(self.name, partition, offset)


class AnyKafka:
    def topic(self, partitions=1, **config):
        """A new topic, ready for use. Underscores in a setting's name stand for dots."""
        name = f"edges-{uuid.uuid4().hex[:8]}"
        self.create_topic(name, partitions, **config)
        return Topic(self, name)


class MockKafka(AnyKafka):
    def __init__(self, broker):
        self.address, self.create_topic, self.control = broker.address, broker.create_topic, broker.control

    def drop_before(self, name, partition, offset):
        assert self.control("partition_delete_records", name.encode(), partition, ctypes.c_int64(offset)) == 0


class RealKafka(AnyKafka):
    """Listens with no security, with SASL, with TLS and with both. Only SASL's user is subject to ACLs."""

    def __init__(self, folder):
        self.ports = {protocol: free_port() for protocol in ("SASL_PLAINTEXT", "SSL", "SASL_SSL")}
        self.certificate, keys = folder / "broker.pem", folder / "broker.p12"
        keytool = ["keytool", "-keystore", keys, "-storepass", "for-tests", "-alias", "broker"]
        key_pair = ["-genkeypair", "-keyalg", "EC", "-dname", "CN=broker", "-ext", "SAN=ip:127.0.0.1"]
        for step in (key_pair, ["-exportcert", "-rfc", "-file", self.certificate]):
            subprocess.run([*keytool, *step], check=True, capture_output=True)
        login = f'org.apache.kafka.common.security.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        settings = {
            "ssl.keystore.location": keys,
            "ssl.keystore.password": "for-tests",
            "ssl.keystore.type": "PKCS12",
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_plaintext.plain.sasl.jaas.config": login,
            "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "allow.everyone.if.no.acl.found": "true",
            "super.users": "User:ANONYMOUS",
            "log.index.size.max.bytes": 2**20,
            "log.cleaner.backoff.ms": 100,
        }
        self.broker = Broker(folder, free_port(), listeners=self.ports, settings=settings)
        self.address = self.broker.address

    @property
    def admin(self):
        """A new client, which remembers no deleted topic and no restart. It lives until the next is asked for."""
        self._admin = AdminClient({"bootstrap.servers": self.address, "log_level": 2})
        return self._admin

    def create_topic(self, name, partitions=1, **config):
        config = {key.replace("_", "."): value for key, value in config.items()}
        wait_for(self.admin.create_topics([NewTopic(name, partitions, config=config)]))
        self.wait_for_leaders(name, partitions)

    def wait_for_leaders(self, name, partitions):
        def all_answer():
            try:
                wanted = {TopicPartition(name, number): OffsetSpec.latest() for number in range(partitions)}
                return wait_for(self.admin.list_offsets(wanted, request_timeout=2))
            except KafkaException:
                return False

        eventually(all_answer)

    def drop_before(self, name, partition, offset):
        wait_for(self.admin.delete_records([TopicPartition(name, partition, offset)]))

    def segment(self, name, partition=0):
        """The file that holds a partition's records."""
        return self.broker.data / f"{name}-{partition}" / f"{0:020}.log"


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    if not all(map(shutil.which, ("java", "keytool", "mvn"))):
        missing("Java 17 and Maven, for Apache Kafka")
    real = RealKafka(tmp_path_factory.mktemp("kafka"))
    try:
        real.broker.start()
        yield real
    finally:
        real.broker.stop(kill=True)
        shutil.rmtree(real.broker.data, ignore_errors=True)


@pytest.fixture
def mock_kafka():
    with embedded_broker() as broker:
        yield MockKafka(broker)


@pytest.fixture(params=["mock_kafka", "kafka"])
def any_kafka(request):
    return request.getfixturevalue(request.param)
