"""Masking people's details, such as e-mail addresses and phone numbers. Dates, prices and order numbers stay."""

import re
from typing import Any

from steelyard.core.lazy_pattern import lazy_pattern

EMAIL_MASK = "[email]"
PHONE_MASK = "[phone]"
DETAIL_MASK = "[personal]"

# Chinese, Japanese and Korean put no space around an address or a number, so their letters are no part of one.
_WORD = r"[^\W\u3040-\u9fff\uac00-\ud7af]"
_EMAIL = lazy_pattern(
    rf"(?<!{_WORD})(?<![%+]){_WORD}(?:{_WORD}|[.%+'-]){{0,63}}(?:@|%40)"
    rf"(?:(?:{_WORD}|-){{1,63}}\.){{1,8}}(?:(?![\d_]){_WORD}){{2,24}}"
)

_FOUR_DIGITS = lazy_pattern(r"\d(?:\D*+\d){3}")
_GAP = r"[ \u00a0\u202f.\u2010-\u2013-]"
_SHAPES = (
    rf"\(?\+\d(?:(?:{_GAP}|[()/]){{0,3}}\d){{9}}\d{{0,5}}(?:-\d{{2,4}})*",  # +44 20 7946 0958
    rf"(?:1{_GAP}?)?(?:\([2-9]\d\d\){_GAP}?|[2-9]\d\d{_GAP})\d{{3}}{_GAP}\d{{4}}",  # (415) 555-0132
    rf"[78]{_GAP}?(?:\([3489]\d\d\){_GAP}?|[3489]\d\d{_GAP})\d{{3}}{_GAP}?\d\d{_GAP}?\d\d|89\d{{9}}",  # 8 916 123-45-67
    r"0[1-9]\d{1,3}[ /-]\d{6,8}",  # 07700 900123
    r"0[1-9]\d{1,2}[ -]\d{3,4}[ -]\d{3,4}(?![ -]\d{4}(?![-./]\d))",  # 020 7946 0958
    r"\(0[1-9]\d{0,3}\) ?\d{3,4}[ -]?\d{3,4}|0[1-9](?:(?: \d\d){4}|(?:\.\d\d){4})",  # (02) 9374 4000, 06 12 34 56 78
)
_START = r"(?:(?<=\\[nrt])|(?<![A-Za-z\d_+$€£]))(?<!\d[-.,/])(?<![A-Z]-)"  # JSON writes a line break as \n
_SHAPED = lazy_pattern(rf"{_START}(?:{'|'.join(_SHAPES)})(?![-,]?\d|[A-Za-wyz_])")
_IBAN = lazy_pattern(
    rf"{_START}[A-Z]{{2}}\d\d(?: ?[A-Z\d]{{4}}){{2,7}}(?: ?[A-Z\d]{{1,3}})?(?![A-Z\d])", re.IGNORECASE | re.ASCII
)
_NATIONAL_SHAPES = (
    r"(?!000|666|9)\d{3}-\d\d-\d{4}",  # United States: 078-05-1120
    r"[A-Z]{2} \d\d \d\d \d\d [A-D]|[A-CEGHJ-PR-TW-Z]{2}\d{6}[A-D]",  # United Kingdom: QQ 12 34 56 C
    r"\d{3}\.\d{3}\.\d{3}-\d\d",  # Brazil: 390.533.447-05
    r"\d{3}-\d{3}-\d{3}[ -]\d\d",  # Russia: 112-233-445 95
    r"[1-8]\d{5}(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d{4}[\dX]",  # China: a place, a date of birth and four more
)
_NATIONAL_ID = lazy_pattern(rf"{_START}(?:{'|'.join(_NATIONAL_SHAPES)})(?![-A-Za-z\d_])")
_NAMED_ID = lazy_pattern(
    r"\b(?:ssn|social (?:security|insurance)|national (?:id|insurance|identity)|id card|tax id|passport|nino|dni|nie"
    r"|cpf|bsn|pesel|aadhaar|personnummer|steuer-?id|codice fiscale|снилс|инн|паспорт\w{0,2})"
    r"""(?:[\s.:=#№"']{1,3}(?:number|no|is|es|ist|номер)\b){0,3}[\s.:=#№"']{1,4}"""
    r"(?P<number>(?-i:[A-Z]{0,6}\d(?:[ .-]?\d|[A-Z](?=\d)){5,17}(?:-?[A-Z]\b)?))",
    re.IGNORECASE,
)
"""A number of any country, known by the name before it."""

_PHONE_WORD = (
    r"(?:(?:tele|cell)?phone|tel|mobile|cell|fax|whatsapp|call|text|тел|(?:telefon|телефон|\w{0,4}звони)\w{0,4})"
)
_FILLER = r"(?:number|no|is|me|us|back|at|on|по|на|мне|номеру?)\b"
_LABELLED = lazy_pattern(
    rf"""\b{_PHONE_WORD}(?:[\s.:=#"'_-]{{1,3}}{_FILLER}){{0,4}}[\s.:=#"']{{1,4}}"""
    rf"(?P<number>[+(]?\d(?:(?:{_GAP}|[()]){{0,2}}\d){{6,14}})(?!\d)",
    re.IGNORECASE,
)
_PHONE_KEY = lazy_pattern(
    r"(?:^|[\W_])(?:(?:tele|cell)?phone|tel|mobile|fax|телефон)[\W_]?(?:number|no)?$", re.IGNORECASE
)

_DATE = lazy_pattern(r"(?:19|20)\d\d[-./]\d\d?[-./]\d\d?\b|\d\d?[-./]\d\d?[-./](?:19|20)\d\d\b")
_OTHER_NUMBER = lazy_pattern(
    r"\b(?:order|invoice|tracking|ticket|account|serial|sku|isbn|ref|reference|id|заказ\w*|сч[её]т\w*)"
    r"(?:[\s_]+(?:number|no|id|is|номер))*[\s.:=#№]*$",
    re.IGNORECASE,
)

_DETAIL_KEY = lazy_pattern(
    r"(?:(?:first|last|middle|full|given|family|sur|customer|client|contact|patient|recipient|holder)name"
    r"|address(?:line)?\d?|street\d?|post(?:al)?code|zipcode|birth(?:day|date)?|(?:phone|mobile|passport)(?:number)?)$"
    r"|^(?:dob|ssn|zip|iban|taxid|nationalid)$"
)
_FIELD = lazy_pattern(
    r"""(?P<start>["'](?P<key>[\w -]{1,40})["']\s{0,3}:\s{0,3})"""
    r"""(?:"(?:[^"\\\n]|\\.){1,300}"|'[^'\n]{1,300}'|\d{4,15}\b)"""
)
"""A key with a text or a number, as JSON or Python writes it."""


def has_mask(text: str) -> bool:
    return any(mask in text for mask in (EMAIL_MASK, PHONE_MASK, DETAIL_MASK))


def mask_customer(value: Any) -> Any:
    """Mask as `mask_personal` does, and also a record's names, postal addresses and dates of birth, by their keys.

    It is for text that is published. A case that is made from a log must keep those, or it could not be answered.
    """
    return _mask_fields(mask_personal(value))


def _mask_fields(value: Any) -> Any:
    if isinstance(value, list):
        return [_mask_fields(item) for item in value]
    if isinstance(value, dict):
        contact = any(item in (EMAIL_MASK, PHONE_MASK) for item in value.values())
        return {
            key: DETAIL_MASK if _is_detail(key, item, contact) else _mask_fields(item) for key, item in value.items()
        }
    if isinstance(value, str) and ":" in value:
        contact = EMAIL_MASK in value or PHONE_MASK in value

        def masked(field: re.Match[str]) -> str:
            return f'{field["start"]}"{DETAIL_MASK}"' if _is_detail(field["key"], field[0], contact) else field[0]

        return _FIELD.sub(masked, value)
    return value


def _is_detail(key: str, value: Any, contact: bool) -> bool:
    """A bare `name` may be a product's. It is a person's in a `contact`: a record with an e-mail address or a phone."""
    key = re.sub(r"[\W_]", "", key.lower())
    named = bool(_DETAIL_KEY.search(key)) or (contact and key == "name")
    return named and bool(value) and not (isinstance(value, str) and has_mask(value))


def mask_personal(value: Any) -> Any:
    """Copy a JSON value, masking e-mail addresses and phone, bank account and national id numbers in its texts."""
    if isinstance(value, str):
        text = _EMAIL.sub(EMAIL_MASK, value) if "@" in value or "%40" in value else value
        if not _FOUR_DIGITS.search(text):  # every number below has more, and looking for them is slow
            return text
        text = _NAMED_ID.sub(_named_id, _NATIONAL_ID.sub(_national_id, _IBAN.sub(_iban, text)))
        return _LABELLED.sub(_labelled, _SHAPED.sub(_shaped, text))
    if isinstance(value, dict):
        return {mask_personal(key): _under_key(key, item) for key, item in value.items()}
    return [mask_personal(item) for item in value] if isinstance(value, list) else value


def _under_key(key: str, value: Any) -> Any:
    is_number = isinstance(value, str | int) and re.fullmatch(r"[+(]*\d(?:[ .()-]*\d){6,14}", str(value).strip())
    if is_number and _NAMED_ID.match(f"{key.replace('_', ' ')} {value}"):
        return DETAIL_MASK
    return PHONE_MASK if is_number and _PHONE_KEY.search(key) else mask_personal(value)


def _iban(match: re.Match[str]) -> str:
    """Mask it if its check digits are right, with or without its last groups: those may be words, such as EUR."""
    groups = match[0].split(" ")
    for number in (" ".join(groups[:count]) for count in range(len(groups), 0, -1)):
        plain = number.replace(" ", "")
        is_hash = re.fullmatch(r"[a-f]{2}\d+[a-f][a-f\d]*", plain)  # one in 97 would have the right check digits
        if (
            not is_hash
            and len(plain) >= 15
            and int("".join(str(int(each, 36)) for each in plain[4:] + plain[:4])) % 97 == 1
        ):
            return DETAIL_MASK + match[0].removeprefix(number)
    return match[0]


def _named_id(match: re.Match[str]) -> str:
    return match[0] if _DATE.match(match["number"]) else match[0].removesuffix(match["number"]) + DETAIL_MASK


def _national_id(match: re.Match[str]) -> str:
    return match[0] if _is_other_number(match) else DETAIL_MASK


def _is_other_number(match: re.Match[str]) -> bool:
    return bool(_OTHER_NUMBER.search(match.string[max(match.start() - 40, 0) : match.start()]))


def _shaped(match: re.Match[str]) -> str:
    is_amount = re.fullmatch(r"\+\d{1,3}(?:\D\d{3})+\D000", match[0])
    if is_amount or (_is_other_number(match) and "+" not in match[0]):
        return match[0]
    return "(" * (match[0].count("(") > match[0].count(")")) + PHONE_MASK


def _labelled(match: re.Match[str]) -> str:
    number = match["number"]
    return match[0] if _DATE.match(number) else match[0].removesuffix(number) + PHONE_MASK
