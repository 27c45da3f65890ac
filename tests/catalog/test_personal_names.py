import pytest

from dbt_grounded.lineage.personal_names import PersonalNames
from dbt_grounded.project.settings import PersonalNameList, Settings

PERSONAL = """
email phone ssn customerEmail CUSTOMEREMAIL date_of_birth first_name FirstName LASTNAME e_mail email_address
phone_number phone2 email__c billing_address_1 customer_name contact/email customers.name
db.raw.stg_users.name
dim_customer.full_name customer_history.address stores.manager_email companies.ceo_first_name orders.email
ip_address customer_address.zip
"""
HARMLESS = """
email_sent_count product_name countries.name name has_email is_phone_verified email_verified email_domain
orders_by_phone hashed_email stores.phone company_phone customers.company_name customer_segments.name
customers.customer_id microphone iphone total_emails number_of_emails files.full_name address id
servers.ip_address contact_list.name users.receives_info_emails
"""


def suggests(name, **settings):
    table, _, column = name.rpartition(".")
    names = PersonalNames(Settings(personal_names=PersonalNameList(**settings)))
    return names.suggests(column.replace("/", "."), table)


@pytest.mark.parametrize(("names", "expected"), [(PERSONAL, True), (HARMLESS, False)], ids=["yes", "no"])
def test_built_in_names(names, expected):
    assert [name for name in names.split() if suggests(name) != expected] == []


def test_settings_extend_and_narrow_the_list():
    assert suggests("t.Steuer_ID", include=("steuer*",))
    assert not suggests("steuer.id", include=("steuer*",))
    assert suggests("tenants.name", people=("tenant",))
    assert not suggests("shop.raw.alerts.email", exclude=("alerts.*",))
    assert suggests("shop.raw.users.email", exclude=("alerts.*",))
