"""Evidence against wins over any amount of shared address, firm or mailbox, in small files and in large ones."""

import pytest
from made_up import coined, firms, loners, resolve_rows, table
from project import sets

pytestmark = pytest.mark.parametrize("others", [4, 600])

HOME = "8 Larch Close | Wexford | 202-555-0117"


def with_copies(rows):
    """Return the rows with every tenth entered twice, and the groups that this makes."""
    copies = [row | {"id": f"{row['id']}'"} for row in rows[::10]]
    return rows + copies, {frozenset([row["id"], row["id"][:-1]]) for row in copies}


def with_whole_names(count):
    rows = loners(count, "street", "city", "phone")
    return [{"name": f"{row.pop('first_name')} {row.pop('last_name')}", **row} for row in rows]


def check(local, crowd, rows, *together):
    crowd, copies = with_copies(crowd)
    columns = dict.fromkeys(rows[0], "")
    assert resolve_rows(local, rows + [columns | row for row in crowd])[0] == copies | sets(*together)


def test_another_given_name_at_one_home_and_mailbox(local, others):
    rows = table(
        "first_name,last_name,email,street,city,phone",
        f"a | Marvin | Oyelaran | oyelarans@example.org | {HOME}",
        f"b | Martin | Oyelaran | oyelarans@example.org | {HOME}",
        f"c | Folasade | Oyelaran | oyelarans@example.org | {HOME}",
        f"d | Marvin | Oyelaran | | {HOME}",
    )
    check(local, loners(others, "email", "street", "city", "phone"), rows, "a d")


def test_only_a_personal_number_outweighs_another_given_name(local, others):
    rows = table(
        "first_name,last_name,ssn,street,city,phone",
        f"a | Wei | Tan | 521-21-2123 | {HOME}",
        f"b | Vincent | Tan | 521-21-2123 | {HOME}",
        f"c | Grace | Tan | | {HOME}",
    )
    crowd = loners(others, "street", "city", "phone")
    check(
        local,
        [row | {"ssn": f"{101 + n}-{n * 7 % 90 + 10}-{n * 37 % 9000 + 1000}"} for n, row in enumerate(crowd)],
        rows,
        "a b",
    )


def test_twins_with_like_names_and_another_sex(local, others):
    rows = table(
        "first_name,last_name,sex,birth_date,street,city,phone",
        f"a | Ilian | Petrakis | M | 2015-06-02 | {HOME}",
        f"b | Iliana | Petrakis | F | 2015-06-02 | {HOME}",
    )
    crowd = loners(others, "birth_date", "street", "city", "phone")
    check(local, [row | {"sex": "MF"[len(row["first_name"]) % 2]} for row in crowd], rows)


@pytest.mark.parametrize("names", [("Mr J Whitlock", "Mrs J Whitlock"), ("Owen Whitlock Sr.", "Whitlock, Owen Jr")])
def test_a_title_or_generation_in_the_name(local, others, names):
    rows = table("name,street,city,phone", f"a | {names[0]} | {HOME}", f"b | {names[1]} | {HOME}")
    check(local, with_whole_names(others), rows)


def test_a_record_with_no_suffix_does_not_join_father_and_son(local, others):
    rows = table(
        "first_name,last_name,suffix,street,city,phone",
        f"father | Owen | Whitlock | Sr | {HOME}",
        f"either | Owen | Whitlock | | {HOME}",
        f"son | Owen | Whitlock | Jr. | {HOME}",
    )
    crowd = [dict.fromkeys(rows[0], "") | row for row in loners(others, "street", "city", "phone")]
    assert resolve_rows(local, rows + crowd)[0] in (sets("father either"), sets("either son"))


def test_a_joint_row_is_the_first_persons(local, others):
    rows = table(
        "name,street,city,phone",
        f"he | Colin Marsh | {HOME}",
        f"she | Tessa Marsh | {HOME}",
        f"both | Colin & Tessa Marsh | {HOME}",
    )
    check(local, with_whole_names(others), rows, "he both")


def test_brothers_with_one_first_name(local, others):
    rows = table(
        "first_name,last_name,street,city,phone",
        f"a | José Luis | Arriaga | {HOME}",
        f"b | José Antonio | Arriaga | {HOME}",
        f"c | Jose L. | Arriaga | {HOME}",
    )
    crowd = loners(others, "street", "city", "phone")
    check(
        local,
        [row | {"first_name": row["first_name"] + " Lee" * (n % 5 == 0)} for n, row in enumerate(crowd)],
        rows,
        "a c",
    )


@pytest.mark.parametrize(
    "spellings",
    [
        ("Flat 2, 40 Quay Road", "40 Quay Rd Flat 2", "Flat 3, 40 Quay Road"),
        ("40 Quay Road #2B", "40 Quay Road, Apt. 2B", "40 Quay Road #2C"),
        ("2/40 Quay Road", "Unit 2, 40 Quay Road", "3/40 Quay Road"),
        ("Goethestraße 5, 2. OG links", "Goethestr. 5, 2. OG li.", "Goethestraße 5, 2. OG rechts"),
        ("40a Quay Road", "40A Quay Rd", "40b Quay Road"),
    ],
)
def test_another_flat(local, others, spellings):
    rows = [{"id": key, "address": address, "city": "Wexford"} for key, address in zip("abc", spellings, strict=True)]
    crowd = [
        {"id": f"s{n}", "address": f"{n + 1} {word} Street", "city": ["Cork", "Sligo"][n % 2]}
        for n, word in enumerate(coined(others))
    ]
    check(local, crowd, rows, "a b")


def test_another_number_or_word_in_a_firms_name(local, others):
    rows = table(
        "company,street,city,phone",
        f"a | Halden Property Fund II LP | {HOME}",
        f"b | Halden Property Fund III LP | {HOME}",
        f"c | HALDEN PROPERTY FUND II, L.P. | {HOME}",
        f"d | Halden Property Fund 4 LP | {HOME}",
        f"g | Halden Property Fund LP | {HOME}",
        f"e | Norcross Timber Ltd | {HOME}",
        f"f | Ashby Timber Ltd | {HOME}",
    )
    homes = loners(others, "street", "city", "phone")
    crowd = [
        {key: home[key] for key in ("id", "street", "city", "phone")} | {"company": f"{firm} Ltd"}
        for home, firm in zip(homes, firms(others), strict=True)
    ]
    check(local, crowd, rows, "a c")


def test_m10_contacts_at_a_firm_are_not_the_firm(local, others):
    people, names = loners(others + 20, "email"), firms((others + 20) // 5)
    rows = [
        row
        | {"account_id": f"AC{7000 + 13 * (n % len(names))}", "switchboard": f"202-555-{1000 + 7 * (n % len(names))}"}
        for n, row in enumerate(people)
    ]
    check(local, rows[1:], rows[:1])


@pytest.mark.parametrize(
    "names",
    [("Jean-Luc", "Jean-Marc"), ("Louis", "Louise"), ("Michał", "Michalina"), ("Işıl", "İsmail"), ("Mason", "Kason")],
)
def test_relatives_with_like_names(local, others, names):
    rows = table(
        "first_name,last_name,street,city,phone", f"a | {names[0]} | Roth | {HOME}", f"b | {names[1]} | Roth | {HOME}"
    )
    check(local, loners(others, "street", "city", "phone"), rows)
