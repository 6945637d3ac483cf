pytest_plugins = ["tests.support.kafka", "tests.support.ray", "tests.support.s3"]
