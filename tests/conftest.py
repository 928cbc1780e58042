from hypothesis import HealthCheck, settings

# On a busy machine, drawing any input can be slow.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")
