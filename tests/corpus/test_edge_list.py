"""Edge lists are read as they are published, and ambiguous ones are rejected."""

import csv
import io
import random

import pytest

from rankvec import RankvecError
from rankvec.corpus.builders.edge_layout import EdgeListOptions
from rankvec.corpus.builders.edge_list import read_edge_list

PATH_EDGES = [("1", "2"), ("2", "3")]
TEXT_EDGES = [("ann", "bob"), ("bob", "cy")]
WEIGHTED_EDGES = [("1", "2", 0.5), ("2", "3", 20)]


@pytest.fixture
def read_edges(tmp_path):
    def write_and_read(text, **options):
        (tmp_path / "edges").write_bytes(text.encode(options.get("encoding", "utf-8")))
        nodes, endpoints, weights = read_edge_list(
            str(tmp_path / "edges"), EdgeListOptions(**options), lambda count: None
        )
        edges = [(nodes[source], nodes[target]) for source, target in endpoints]
        assert set(nodes) == {node for edge in edges for node in edge}
        return (
            edges
            if weights is None
            else [(*edge, weight) for edge, weight in zip(edges, weights, strict=True)]
        )

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 3",
        "\ufeff1,2\r\n\r\n,\r\n2, 3,\r\n",
        "1;2\r2;3\r",
        "1|2\n2|3\n",
        "  1   2 \n2\xa03 # note\n",
        "1\t\t2\n2\t3\n",
        "1\t2\n2 3\n",
        ",1,2\n,2,3\n",
        "# Nodes: 3\n#FromNodeId\tToNodeId\n1\t2\n#2\t4\n% note\n2\t3\n",
        "% sym unweighted\n" * 200 + "1 2 \n2 3 \n",
        "%%MatrixMarket matrix coordinate pattern symmetric\n% note\n3 3 2\n1 2\n2 3\n",
        "u v\n1 2\n2 3\n",
        "id_1,id_2\n1,2\n\ufeffid_1,id_2\n2,3\n",
        "Target,Source\n2,1\n3,2\n",
        '"","from","to"\n"7","1","2"\n"8","2","3"\n',
        "Citations\n\nciting,cited\n1,2\n2,3\n",
    ],
)
def test_published_forms_give_the_same_edges(read_edges, text):
    assert read_edges(text) == PATH_EDGES


@pytest.mark.parametrize("header", ["", "source,target\n", "Gene1,Gene2\n", "node_a,node_b\n", "FROM,TO\n"])
def test_a_header_above_text_ids_is_not_an_edge(read_edges, header):
    assert read_edges(f"{header}ann,bob\nbob,cy\n") == TEXT_EDGES


@pytest.mark.parametrize(
    "text",
    [
        "a b\nc d\n",
        "node1 node2\nnode3 node4\n",
        "ann bob\n",
        "ann ann\ncy dee\n",
        "GO:1 GO:2\nGO:2 GO:3\n",
        "3 2\n3 1\n1 0\n",
    ],
)
def test_a_first_edge_is_not_a_header(read_edges, text):
    assert read_edges(text) == [tuple(line.split()) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1 2 .5\n2 3 2e1 1700000000\n", {"weighted": True}, WEIGHTED_EDGES),
        ("1 2 0,5\n2 3 20,0\n", {"weighted": True}, WEIGHTED_EDGES),
        ("a;b;count\n1;2;0,5\n2;3;20\n", {"weighted": True}, WEIGHTED_EDGES),
        ("Id,Source,Target,Type,Weight\n0,1,2,U,.5\n1,2,3,U,20\n", {"weighted": True}, WEIGHTED_EDGES),
        ("time,x,y,n\n9,1,2,.5\n9,2,3,20\n", {"columns": "x,Y,4"}, WEIGHTED_EDGES),
        ("1 2 {'x': 1, 'y': 2}\n2 3 {'x': 1, 'y': 2}\n", {"weighted": False}, PATH_EDGES),
        ("ann likes bob\nbob knows cy\n", {"columns": [1, 3]}, TEXT_EDGES),
        ("ann bob 1\ncy dee 2\n", {"weighted": False}, [("ann", "bob"), ("cy", "dee")]),
        ("hero,comic,count\nann,bob,1\nbob,cy,1\n", {"weighted": False}, TEXT_EDGES),
        ("hero,comic\nann,bob\nbob,cy\n", {"header": True}, TEXT_EDGES),
        ("0,1\n0,1\n", {"header": True}, [("0", "1")]),
        ("from to\n", {"header": False}, [("from", "to")]),
        ("% note\n#a #b\n#b c\n", {"comments": "%"}, [("#a", "#b"), ("#b", "c")]),
        ('"New York" "a ""b"""\n"New York" 5"\n', {}, [("New York", 'a "b"'), ("New York", '5"')]),
        ('"Al" Y\tDoe, J\nDoe, J\t"x\n', {}, [('"Al" Y', "Doe, J"), ("Doe, J", '"x')]),
        ("é 1\n01 1\n", {"encoding": "utf-16"}, [("é", "1"), ("01", "1")]),
    ],
)
def test_the_options_select_the_edges(read_edges, text, options, expected):
    assert read_edges(text, **options) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "contains no edges"),
        ("# note\nid_1,id_2\n", {}, "only a header"),
        ("1 2\n3\n", {}, "line 2: an edge needs two nodes"),
        ("1,2\n,3\n", {}, "line 2: an edge needs two nodes"),
        ("1 2\n" * 200 + "1 2 3\n", {}, "line 201: more than two fields; give -weighted"),
        ("source,target,weight\n1,2,3\n", {}, "line 1: the header has more than two columns"),
        ("source,target,weight\n1,2,3,5\n", {"weighted": True}, "line 2: more fields than the header"),
        ("id,source,target,value\n0,1,2,3\n", {"weighted": True}, "no column is named weight"),
        *[
            (f"# note\n1 2 1\n\n2 3 {weight}\n", {"weighted": True}, "line 4: the weight must be a finite")
            for weight in ("-1", "nan", "inf", "1e999", "1_0", "0x1", "2kg", "")
        ],
        ("ann bob NA\nbob cy 1\n", {"weighted": True}, "line 1: the weight must be"),
        ("1;2;1,250\n", {"weighted": True}, "line 1: the weight's comma is ambiguous"),
        ("1;2;1.250\n2;3;0,5\n", {"weighted": True}, "line 1: the weight has a point"),
        ("hero,comic\nann,bob\nbob,cy\n", {}, "line 1: give -header 1"),
        ("0,1,2\nann,bob,1\n", {"weighted": True}, "line 1: give -header 1"),
        ("ann bob NA\n" + "cy dee 1\n" * 200 + "bob cy 1\n", {"weighted": True}, "line 1: give -header 1"),
        ("31 30\n" + "".join(f"0 {node}\n" for node in range(40, 70)), {}, "line 1: give -header 1"),
        ("a #b\n#b c\n", {}, "line 2: the first field may be a comment or an id"),
        ("1,2\n#N/A,3\n", {}, "line 2: '#N/A' may be a comment or an id"),
        ('1,2\n"3,4\n', {}, "line 2: a quoted field does not end"),
        ('{"source":1,"target":2}\n', {}, "JSON or tuples"),
        ("(1, 2)\n(2, 3)\n", {}, "JSON or tuples"),
        ("1 2\n" * 10 + "\0", {}, "NUL"),
        ("a,b\n1,2\n", {"columns": "a,c"}, "no columns are named"),
        ("a,b\n1,2\n", {"columns": "a,1"}, "selects a column twice"),
        ("1,2\n", {"columns": "0,1"}, "numbers from 1"),
        ("1,2\n", {"columns": "1,2", "weighted": True}, "conflicts with 2 -columns"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_invalid_or_ambiguous_file_is_rejected(read_edges, text, options, message):
    with pytest.raises(RankvecError, match=message):
        read_edges(text, **options)


def test_a_long_line_is_rejected(read_edges):
    with pytest.raises(RankvecError, match="a line of over 4 MiB"):
        read_edges("1" * (1 << 22))


@pytest.mark.parametrize("delimiter", ",;\t ")
def test_the_output_of_the_csv_module_is_read_back_across_blocks(read_edges, monkeypatch, delimiter):
    monkeypatch.setattr("rankvec.corpus.builders.edge_list._BLOCK_LENGTH", 700)
    generator = random.Random(0)
    alphabet = 'ab1é語#" ' + ",;" * (delimiter != " ")  # in most lines, these would outrank the space
    ids = [f"n{''.join(generator.choices(alphabet, k=generator.randrange(12)))}z" for _ in range(500)]
    edges = [(*generator.choices(ids, k=2), generator.random()) for _ in range(1000)]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("from", "to", "weight"), *edges])
    assert read_edges(text.getvalue(), weighted=True) == edges


def test_random_text_gives_edges_or_an_error(read_edges):
    generator, accepted_count = random.Random(0), 0
    for _ in range(600):
        text = "".join(
            generator.choices([*'1122ab,, \t\n\n"#.\xa0\ufeff', "from", "to"], k=generator.randrange(14))
        )
        try:
            edges = read_edges(text, weighted=generator.choice([None, False, True]))
        except RankvecError:
            continue
        accepted_count += 1
        assert all(node and "\n" not in node for edge in edges for node in edge[:2])
    assert accepted_count > 30
