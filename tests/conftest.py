from hypothesis import HealthCheck, settings

from measurekit._loading import load_core

# Tests of the lower layers rely on the named laws too.
load_core()

settings.register_profile(
    "seeded",
    max_examples=30,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
