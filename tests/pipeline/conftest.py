import pytest

from tests.manifests import Shop


@pytest.fixture
def shop(tmp_path):
    """A source with personal data, and a staging model that is allowed to hold it."""
    shop = Shop(tmp_path, allow=[{"classification": "pii", "paths": ["models/staging"]}])
    shop.source("customers", "id, email #pii, tier, address.street #pii, address.city")
    shop.model("stg", "select * from {{ source('raw', 'customers') }}", folder="staging")
    return shop
