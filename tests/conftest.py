import gc
from unittest.mock import patch

from dbt_common.behavior_flags import BehaviorFlagRendered

# To name an adapter in a warning, dbt reads the source of the whole stack. Under pytest that is slow.
patch.object(BehaviorFlagRendered, "_default_source", staticmethod(lambda: "the adapter")).start()
# The tests run dbt in a process that holds every library, and each collection walks it all.
gc.set_threshold(50_000, 20, 100)
