"""Lists a storage for the command line, and deletes what that asks for. It is started as `read` is."""

import sys

from proctor.api.plan import InventoryPlan
from proctor.errors import ProctorError
from proctor.storage.inventory import take_inventory
from proctor.storage.store import Store
from proctor.storage.trust import trust_the_company

if __name__ == "__main__":
    plan = InventoryPlan.model_validate_json(sys.stdin.readline())
    try:
        trust_the_company()
        print(take_inventory(plan, Store.in_pod(plan.storage)).to_json(), flush=True)
    except (OSError, ProctorError) as error:
        sys.exit(str(error))
    sys.stdin.read()
