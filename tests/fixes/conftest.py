import pytest

from tests.manifests import Shop


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, allow=[{"classification": "pii", "paths": ["models/staging"]}])
    shop.source("customers", "id, email #pii, phone #pii, country, tier, max_price, address_1")
    shop.source("orders", "id, customer_id, total, totals, ordered_on")
    return shop


@pytest.fixture
def fix(shop, capsys):
    """Runs `verify --fix`. Gives the exit status, all that was shown, and each model's text by name."""

    def run(*options):
        status = shop.command("verify", "--fix", *options)
        files = {file.stem: file.read_text("utf-8") for file in shop.directory.glob("models/**/*.sql")}
        return status, "".join(capsys.readouterr()), files

    return run
