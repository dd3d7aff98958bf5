import pytest

from steelyard.core.personal import mask_customer, mask_personal

PHONES = [
    *("+1 415 555 0132", "+14155550132", "+1 (415) 555-0132", "(415) 555-0132", "415-555-0132", "415.555.0132"),
    *("1-800-555-0199", "+44 20 7946 0958", "+44 (0)20 7946 0958", "020 7946 0958", "07700 900123", "06 12 34 56 78"),
    *("+33 6 12 34 56 78", "+49 30 12345678", "030/12345678", "+7 495 123-45-67", "8 (916) 123-45-67", "89161234567"),
    *("+375 29 123-45-67", "+34 612 345 678", "+91 98765 43210", "(02) 9374 4000", "+1\u00a0415\u00a0555\u00a00132"),
]
NOT_PERSONAL = [
    *("2024-01-15", "15.01.2024", "01/02/2024", "01-02-2024 10:30", "2024-01-15T10:30:00+03:00", "05.06.24 12.30"),
    *("$1,299.00", "1 299 000 ₽", "+1 000 000 000", "+12.5%", "€415.555,01", "from 200 300 400", "1990-2024"),
    *(
        "order 4155550132",
        "order #415-555-0132",
        "Order number: 89161234567",
        "112-1234567-1234567",
        "ORD-415-555-0132",
    ),
    *("1Z999AA10123456784", "ISBN 978-0-306-40615-7", "192.168.100.200", "v1.2.3", "react@18.2.0", "3 @ 2.50", "@team"),
    *("call me on 2024-01-15", "call about order 12345678", "the phone costs 1 299 000", "1705312200", "90210-1234"),
    "550e8400-e29b-41d4-a716-446655440000",
]


@pytest.mark.parametrize("number", PHONES)
def test_a_phone_number_is_masked_and_what_follows_it_is_not(number):
    assert mask_personal(f"Try {number} 2024-01-15, or ({number}).") == "Try [phone] 2024-01-15, or ([phone])."


@pytest.mark.parametrize("text", NOT_PERSONAL)
def test_dates_prices_and_order_numbers_stay(text):
    assert mask_personal(f"About {text}, please.") == f"About {text}, please."


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Mail first.last+tag@mail.example.co.uk.", "Mail [email]."),
        ("<o'neil@example.com>, 'иван@пример.рф'", "<[email]>, '[email]'"),
        ("/unsubscribe?who=user%40example.com&x=1", "/unsubscribe?who=[email]&x=1"),
        ("My phone number is 4155550132.", "My phone number is [phone]."),
        ("Call me at 555-0132", "Call me at [phone]"),
        ("Перезвоните мне 9161234567", "Перезвоните мне [phone]"),
        ("请联系user@example.com或+86 138 0013 8000谢谢", "请联系[email]或[phone]谢谢"),
        ("тел. 9161234567", "тел. [phone]"),
        (
            {"user_phone": 4155550132, "order": 4155550132, "to": ["a@example.com"]},
            {"user_phone": "[phone]", "order": 4155550132, "to": ["[email]"]},
        ),
    ],
)
def test_addresses_and_numbers_known_by_their_label_are_masked(text, masked):
    assert mask_personal(text) == masked


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Pay GB82 WEST 1234 5698 7654 32 or DE89370400440532013000.", "Pay [personal] or [personal]."),
        ("BE68 5390 0754 7034 EUR", "[personal] EUR"),
        ("SSN 078-05-1120", "SSN [personal]"),
        (r'"Jane\n+44 20 7946 0958"', r'"Jane\n[phone]"'),
        ('{"name": "Jane Roe", "email": "j@example.org"}', '{"name": "[personal]", "email": "[email]"}'),
        ("{'lastName': 'Roe', 'plan': 'pro'}", "{'lastName': \"[personal]\", 'plan': 'pro'}"),
        (
            '{"customer_phone": 4155550132, "order": 4155550132}',
            '{"customer_phone": "[personal]", "order": 4155550132}',
        ),
        (
            [{"shipping_address": {"line": "1 High St"}, "date_of_birth": "1990-01-02", "sku": "A1"}],
            [{"shipping_address": "[personal]", "date_of_birth": "[personal]", "sku": "A1"}],
        ),
    ],
)
def test_a_customers_record_is_masked_once(text, masked):
    assert mask_customer(text) == mask_customer(masked) == masked


@pytest.mark.parametrize("text", [*NOT_PERSONAL, '{"name": "Kettle"}', "order 078-05-1120", "AB12 3456 7890 1234"])
def test_what_is_no_customers_detail_is_published(text):
    assert mask_customer(text) == text
