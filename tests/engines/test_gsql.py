"""The GSQL parses, keeps the manual's rules, and has the contracts of its Cypher twins. None of it is run here."""

import re

import pytest
from gsql_checker import Invalid, check, schema
from pages import DOCS, blocks
from test_tigergraph_live import MEMBERS
from tigergraph_live import IN_GSQL

from graphres.core.errors import GraphresError
from graphres.engines.base import TABLES
from graphres.engines.cypher import ROOT, loader_text, query_text
from graphres.engines.tigergraph import gsql
from graphres.engines.tigergraph.guard import check_read_only

FILES = sorted([*gsql.QUERIES.rglob("*.gsql"), *gsql.LOADERS.rglob("*.gsql")])
CYPHER = ROOT / "queries" / "cypher"
STEPS = sorted(path.relative_to(CYPHER).with_suffix("").as_posix() for path in CYPHER.rglob("*.cypher"))
TYPES = {"INT64": "INT", "INT64[]": "LIST", "TIMESTAMP": "DATETIME"}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_every_file_is_valid(path):
    assert check(path.read_text())


@pytest.mark.parametrize("distributed", [False, True])
def test_what_is_sent_to_the_server_is_valid(distributed):
    script = gsql.query("hashmin/hook", gsql.built_in()["hashmin/hook"], "people", distributed=distributed)
    assert check(script.text).params == {"p_round": "INT"}
    assert ("DISTRIBUTED" in script.text) == distributed
    for sent in (script, *(gsql.job(title, "people") for title in ("schema", "load", "delete"))):
        assert check(sent.text) and f" {sent.name}" in sent.text and "FOR GRAPH people " in sent.text


@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        ("hashmin/hook", "PRINT @@n AS n;", "PRINT @@n AS n", "syntax error"),
        ("hashmin/hook", "a.moved ==", "a.moved =", "syntax error"),
        ("hashmin/hook", "p_round, @@n += 1", "p_round; @@n += 1, @@n += 1", "syntax error"),
        ("hashmin/hook", "@@n += 1", "@@n = 1", "syntax error"),
        ("hashmin/hook", "p_round - 1", "1e3", "syntax error"),
        ("cluster/choose", "c.eager = TRUE ELSE", "c.eager = c.bound == 0 ELSE", "syntax error"),
        ("cluster/absorb", "tightest END", "tightest", "syntax error"),
        ("hashmin/hook", "a.moved", "a.movde", "no attribute movde"),
        ("hashmin/hook", "{TmpVertex.*}", "{TmpVertices.*}", "no type"),
        ("hashmin/hook", "FROM Frontier", "FROM Front", "no vertex set"),
        ("hashmin/hook", "- TmpVertex:b", "- TmpCluster:b", "does not lead"),
        ("hashmin/hook", "SumAccum<INT> @@n;", "", "not declared"),
        ("hashmin/hook", "Frontier", "Target", "reserved"),
        ("hashmin/hook", "p_round", "batch", "reserved"),
        ("hashmin/hook", "Hooked", "friend", "reserved"),
        ("hashmin/hook", "(INT p_round)", "(INT p_round, INT p_other)", "never used"),
        ("hashmin/hook", "p_round - 1", "p_rounds - 1", "no alias p_rounds"),
        ("hashmin/hook", "POST-ACCUM", "ACCUM", "POST-ACCUM sets vertices"),
        ("hashmin/hook", "-> a.label)", "-> getvid(a))", "no function"),
        ("hashmin/hook", "-> a.label)", "-> @@lowest.get(a.label))", "read in the clause"),
        ("hashmin/hook", "+= (b.label -> a.label)", "+= a.label", "a map takes"),
        ("hashmin/hook", "containsKey", "remove", "no such method"),
        ("hashmin/hook", "PRINT", "Late = SELECT v FROM Vertices:v WHERE v.label > 0; PRINT", "not visible yet"),
        ("hashmin/labels", "Found(v.vid, v.label)", "Found(v.vid)", "has 2 fields"),
        ("cluster/choose", "(TMP_TIE>:e)", "(<TMP_TIE:e)", "no reverse edge"),
        ("cluster/choose", "(TMP_TIE>:e)", "(TMP_TIE:e)", "needs a direction"),
        ("cluster/choose", "1, e.tier, e.tier", "1, e.tier", "wrong keys or values"),
        ("cluster/choose", "g.worst", "g.wurst", "no field"),
        ("cluster/choose", "+ p_UNSCORED,", "+ p_UNSCORED, points = 0,", "assigned again"),
        ("persist/propose", "(NOT g.@engaged)", "NOT g.@engaged", "syntax error"),
        ("persist/propose", "p.claim = p.@best", "p.claim = g.@best", "one vertex alias"),
        ("persist/propose", "p.claim = p.@best", "p.claim = o.claim", "one vertex alias"),
        ("prune_betweenness/start", "p_unit, 0)", "p_unit)", "number of values"),
        ("schema", "count_ INT", "count INT", "reserved"),
        ("schema", "TO TmpPrior", "TO TmpPrevious", "no vertex type"),
        ("load", '$"tier", $"weight"', '$"weight", $"tier"', "TMP_TIE's values"),
        ("load", "DEFINE FILENAME f_LINK;", "", "not defined"),
        ("delete", ", DISCRIMINATOR($2)", "", "REFERS_TO's key"),
    ],
)
def test_the_checker_rejects(name, old, new, complaint):
    text = gsql.built_in().get(name) or (gsql.LOADERS / f"{name}.gsql").read_text()
    assert old in text
    with pytest.raises(Invalid, match=complaint):
        check(text.replace(old, new))


def test_the_schema_has_the_embedded_engines_tables():
    embedded = dict(re.findall(r"TABLE `?(\w+)`?\((.*?)\);", loader_text("ladybug", "schema") + ";", re.DOTALL))
    assert set(gsql.kinds()) - {"GraphresOwner"} == set(embedded) == set(TABLES)
    for table, inside in embedded.items():
        kind = gsql.kinds()[table]
        columns = re.findall(r"(\w+) (INT64\[\]|INT64|STRING|BOOL|DOUBLE|TIMESTAMP)", inside)
        ours = [(gsql.plain(name), sort) for name, sort in kind.attributes.items() if name != "seq"]
        assert ours == [(name, TYPES.get(sort, sort)) for name, sort in columns]
        assert kind.ends == TABLES[table] == schema()[kind.name].ends
        assert list(kind.attributes) == list(schema()[kind.name].attributes)
        assert f"f_{kind.name}" in check((gsql.LOADERS / "load.gsql").read_text())


def test_every_step_has_a_twin():
    assert sorted(name for name in gsql.built_in() if not name.startswith("table/")) == STEPS


def cypher_columns(text):
    if "RETURN " not in text:
        return []
    items = text.rpartition("RETURN ")[2]
    while (flat := re.sub(r"\([^()]*\)", "", items)) != items:
        items = flat
    return [item.split()[-1] for item in items.split(",")]


@pytest.mark.parametrize("name", STEPS)
def test_a_step_takes_writes_and_returns_what_its_twin_does(name):
    cypher, twin = query_text("neo4j", name, {}), check(gsql.built_in()[name])
    script = gsql.query(name, gsql.built_in()[name], "graphres", distributed=False)
    assert [f"p_{param}" for param in script.params] == list(twin.params)
    assert set(script.params) - {"page", "pages"} == set(re.findall(r"\$(\w+)", cypher))

    returned, columns = cypher_columns(cypher), [gsql.plain(column) for column in twin.columns()]
    if "// Fills:" in (CYPHER / f"{name}.cypher").read_text():
        assert returned == ["src", "dst", *schema()["TMP_PATH"].attributes] and columns == ["n"]
        assert twin.inserts | {kind for kind, _ in twin.writes} == {"TMP_PATH"}
    else:
        assigned = re.findall(r"(?m)(?:^SET|,)\s+\w+\.(\w+) = ", cypher[cypher.find("\nSET ") :])
        assert columns == returned and not twin.inserts
        assert {gsql.plain(attribute) for _, attribute in twin.writes} == set(assigned)
    assert script.returns_number == (columns == ["n"])
    assert ("page" in script.params) == ("found" in twin.printed and not name.startswith("graph/"))


def test_the_examples_in_the_docs_and_the_live_tests_are_valid_and_pass_the_guard():
    examples = blocks(DOCS / "tigergraph.md", "gsql")
    assert len(examples) >= 4
    for text in (*examples, MEMBERS, *IN_GSQL.values()):
        assert check(gsql.interpreted(check_read_only(text), "graphres"))


@pytest.mark.parametrize(
    "text",
    [
        'INSERT INTO Member VALUES ("1", 1);',
        "S = {Member.*}; delete s FROM S:s;",
        "S = {Member.*}; S = SELECT s FROM S:s POST-ACCUM DELETE (s);",
        'S = {Member.*}; UPDATE s FROM S:s SET s.id = "x";',
        'S = {Member.*}; S = SELECT s FROM S:s POST-ACCUM s.id = "x";',
        'S = {Member.*}; S = SELECT s FROM S:s POST-ACCUM s . /* */ id\n= "x";',
        'S = {Member.*}; S = SELECT s FROM S:s POST-ACCUM (s.id) = "x";',
        "S = {Member.*}; S = SELECT s FROM S:s -(LINK>:e)- :t ACCUM e.count_ += 1;",
        'S = {Member.*}; S = SELECT s FROM S:s POST-ACCUM s.setAttr("id", "x");',
        "S = {TmpCluster.*}; S = SELECT s FROM S:s POST-ACCUM s.quotas.clear();",
        'FILE f ("out.csv"); f.println(1);',
        'PRINT 1 TO_CSV "out.csv";',
        'S = {SelectVertex("crm.csv", $0, Member, ",", TRUE)};',
        "LOG(TRUE, 1);",
        'PRINT evaluate("1");',
        "another_query(1);",
        "another_query /* */ (1);",
        "a_function<ListAccum<INT>>(1);",
        "a_function<HeapAccum<T>(1, x ASC)>(1);",
        "a.package.function(1);",
        "a_package.get(1);",
        "PRINT a.package.size();",
        "TYPEDEF TUPLE<INT x> Another_query; another_query(1);",
        "TYPEDEF TUPLE<INT x> graphres_table_clear; graphres_table_clear(1);",
        'PRINT "; TYPEDEF TUPLE<INT x> another_query;"; another_query(1);',
        "PRINT 1; } INTERPRET QUERY () {",
        "PRINT 1; } {",
        "// a comment\rDELETE s FROM S:s;",
        'PRINT "open;',
        "/* open",
        "PRINT 1DELETE;",
        'PRINT "\\u0022";',
        'PRINT "$graphname";',
        "PRINT " + "(" * 100 + "1" + ")" * 100 + ";",
    ],
)
def test_the_guard_refuses(text):
    with pytest.raises(GraphresError, match="read-only"):
        check_read_only(f"{text} PRINT 1;")


@pytest.mark.parametrize("text", ["", "MATCH (m:Member) RETURN m.id", "INTERPRET QUERY () { PRINT 1; }"])
def test_the_guard_says_what_this_engine_takes(text):
    with pytest.raises(GraphresError, match="the statements of a GSQL query"):
        check_read_only(text)


def test_the_guard_minds_neither_strings_nor_comments():
    text = 'S = {Member.*}; S = SELECT s FROM S:s WHERE s.id == "a\\"; DELETE }" AND s.vid > (1 + 2);'
    assert check_read_only(f"{text} # UPDATE\nPRINT S") == f"{text}  \nPRINT S;"


@pytest.mark.parametrize(
    "text",
    [
        "S = {Member.*}; PRINT S.size();",
        "S = SELECT s FROM TmpCluster:s WHERE s.quotas.size() > s.outdegree(); PRINT S;",
        "FOREACH (k, v) IN @@lists DO PRINT v.size(), @@lists.get(k).size(); END;",
        "FOREACH i IN RANGE[1, 9].STEP(2) DO PRINT i; END;",
        "S = SELECT s FROM Member:s POST_ACCUM (s) @@n += s.@seen.size(); PRINT @@n;",
        "typedef tuple<INT x> Boxed; PRINT Boxed(1);",
    ],
)
def test_the_guard_passes(text):
    assert check_read_only(text) == text
