pytest_plugins = ["tests.support.kafka", "tests.support.s3"]
