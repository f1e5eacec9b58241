from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    max_examples=30,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
