import gc

# The tests run dbt hundreds of times in a process that holds every library, and each collection walks it all.
gc.set_threshold(50_000, 20, 100)
