import numpy as np
import pytest

from consumers.files.limits import BATCH_ROWS, CHUNK_BYTES, MAX_ROW_BYTES
from consumers.source import SourceError
from tests.support.edge_files import batches_of, read, rejects, triples

WEIGHTED = [("1", "2", 1.5), ("2", "3", 2.0)]
PLAIN = [("1", "2", 1.0), ("2", "3", 1.0)]


@pytest.mark.parametrize(
    "text",
    [
        "source,target,weight\n1,2,1.5\n2,3,2\n",
        "1,2,1.5\n2,3,2",
        "1, 2, 1.5\n2 , 3 , 2\n",
        "1\t2\t1.5\r\n2\t3\t2\r\n",
        "1|2|1.5\r2|3|2\r",
        "1 2 1.5 99\r\r\n2 3 2 99 more\r\r\n",
        "   1    2  1.5\n   2\t3  2 # a note\n",
        "1 2\t1.5\n2 3\t2\n",
        "1\t\t2\t1.5\n2\t\t3\t2\n",
        "1 2 1,5\n2 3 2,0\n",
        "1;2;1,5\n2;3;2,0\n",
        '1,2,"1,5"\n2,3,2\n',
        '"SRC","Dst","Weight"\n"1","2","1.5"\n"2","3","2"\n',
        "\ufeffsep=;\nFrom;To;Weight\n1;2;1,5\n;;\n2;3;2\n",
        'weight,note,id2,id1\n1.5,"two\nlines, ""quoted""",2,1\n2,5" disk,3,2\n',
        ",source,target,weight\n0,1,2,1.5\n1,2,3,2\n",
        "#,source,target,weight\n0,1,2,1.5\n1,2,3,2\n",
        "Payments, March\n\nsource,target,weight,,\n1,2,1.5,,\n,,,,\n2,3,2,,a note\n",
        "Payments from Ana to Bo\nsrc dst weight\n1 2 1.5\n2 3 2\n",
        "Edges 2024\n1 2 1.5\n2 3 2\n",
        "Payments;;\n1;2;1,5\n2;3;2\n",
        "# it's \"a comment\n1,2,1.5\n% another, with, commas\n#9,9,9\n#note\n2,3,2\n",
        "#FromNodeId\tToNodeId\tSign\n1\t2\t1.5\n2\t3\t2\n",
        "# weight src dst\n1.5 1 2\n2 2 3\n",
        "#weight,source,target\n1.5,1,2\n2,2,3\n",
        "source,target,weight\n1,2,1.5\n\ufeffsource,target,weight\n2,3,2\n",
        "1 2 {'color': 'red', 'weight': 1.5}\n2 3 {'weight': np.int64(2), 'a': 1}\n",
        "%%MatrixMarket matrix coordinate real symmetric\n%note here\n3 3 2\n1 2 1.5\n2 3 2e0\n",
    ],
)
def test_forms_of_one_weighted_graph(tmp_path, text):
    assert read(tmp_path, text) == WEIGHTED


@pytest.mark.parametrize(
    "text",
    [
        "1 2\n2 3 1\n",
        "1 2 {}\n2 3 {}\n",
        "src dst time\n1 2 1700000000\n2 3 1700000001\n",
        "# src dst time\n1 2 1700000000\n2 3 1700000001\n",
        "source,target,weight\n1,2,\n2,3\n",
        "source,target\n1,2,\n2,3,\n",
        "node1,node2\n1,2\n2,3\n",
    ],
)
def test_forms_of_one_unweighted_graph(tmp_path, text):
    assert read(tmp_path, text) == PLAIN


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("007,7\n7.0,-0\n0x1F,+7\n", [("007", "7"), ("7.0", "-0"), ("0x1F", "+7")]),
        (f"{2**63} {-(2**63) + 1}\n{2**64 + 1} 0\n", [(str(2**63), str(-(2**63) + 1)), (str(2**64 + 1), "0")]),
        ("source,target\nNA,null\n#1 Fan,c#\n", [("NA", "null"), ("#1 Fan", "c#")]),
        ("#python #java\n#java #go\n", [("#python", "#java"), ("#java", "#go")]),
        ("#python,ana\n#java,bo\n", [("#python", "ana"), ("#java", "bo")]),
        ("#some comment\nana bo\nbo cy\n", [("ana", "bo"), ("bo", "cy")]),
        ("#source,target\nana,bo\n", [("ana", "bo")]),
        ("Jon Snow,Arya Stark\nMary Jane Watson,Bo\n", [("Jon Snow", "Arya Stark"), ("Mary Jane Watson", "Bo")]),
        ("Lund, Ana;Roe, Bo\n", [("Lund, Ana", "Roe, Bo")]),
        ('"Weird Al" Y\tNew York\n', [('"Weird Al" Y', "New York")]),
        ('"New York" "a ""b"""\n', [("New York", 'a "b"')]),
        ("a,b,1,x;y\nb,c,1,y;z\n", [("a", "b"), ("b", "c")]),
        ("of the\n" * 3 + "from to\nto be\n", [("of", "the")] * 3 + [("from", "to"), ("to", "be")]),
        ("user1 item1\nuser2 item2\n", [("user1", "item1"), ("user2", "item2")]),
        ("{A-1},{B-2}\n", [("{A-1}", "{B-2}")]),
        ("PAR1\tPAR2\n", [("PAR1", "PAR2")]),
        ("% bip unweighted\n1 1\n", [("row:1", "column:1")]),
        ("%%MatrixMarket matrix coordinate pattern general\n2 3 1\n2 2\n", [("row:2", "column:2")]),
        ("", []),
        ("# nothing\n", []),
        ("source,target", []),
    ],
)
def test_ids_keep_their_text(tmp_path, text, pairs):
    assert [edge[:2] for edge in read(tmp_path, text)] == pairs


@pytest.mark.parametrize(
    ("separator", "written", "weights"),
    [
        (";", ["1,234"], [1.234]),
        (";", ["1.234", "2,5", "1.234.567,5"], [1234, 2.5, 1234567.5]),
        (";", ["1.234", "0.125"], [1.234, 0.125]),
        (";", ["1 234,5", "1'234"], [1234.5, 1234]),
        ("\t", ["1,234", "2.5"], [1234, 2.5]),
        ("\t", ["1.234"], [1.234]),
    ],
)
def test_decimal_marks(tmp_path, separator, written, weights):
    text = "".join(f"a{separator}b{separator}{weight}\n" for weight in written)
    assert [edge[2] for edge in read(tmp_path, text)] == weights


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        ("when,payer,payee\n17,1,2\n18,2,3\n", "line 1: .*--source", {"source": "Payer", "target": "payee"}),
        ("u v\n1 2\n2 3\n", "line 1: .*--header", {"header": True}),
        ("My edge list\n1 2\n2 3\n", "line 1: .*--header", {"header": True}),
        ("source,destination\n1,2\n2,3\n", "--target", {"target": "destination"}),
        ("src,dst,source\n1,2,x\n2,3,y\n", "'src' .* and 'source' .*--source", {"source": "src"}),
        ("1 2 1700000000\n2 3 1700000001\n", "times.*--weight", {"weight": "none"}),
        ("1 2 1700000000123\n2 3 1700000001123\n", "times.*--weight", {"time": "3"}),
        ("1,2,20240301\n2,3,20240302\n", "times.*--weight", {"weight": "none"}),
        ("Payments, March\nu,v,w\n1,2,1\n2,3,1\n", "line 2: .*--header", {"header": True}),
        ("1 -> 2\n2 -> 3\n", "--target 3", {"target": "3"}),
    ],
)
def test_doubt_names_the_option_that_settles_it(tmp_path, text, message, options):
    with pytest.raises(SourceError, match=message):
        read(tmp_path, text)
    assert read(tmp_path, text, **options) == PLAIN


@pytest.mark.parametrize(
    "text",
    [
        "payer,payee\nana,bo\nbo,cy\ncy,ana\n",
        "caller,callee\nauth-service,db\nweb,auth-service\nweb,db\n",
        "a,b\nu1,p1\nu2,p2\nu3,p2\n",
        "node1 node2\nnode2 node3\nnode3 node1\nnode3 node4\n",
        "Edges 2024\n1 2\n2 3\n3 1\n",
        "3 3 3\n1 2\n2 3\n3 1\n",
    ],
)
def test_a_first_row_in_doubt(tmp_path, text):
    with pytest.raises(SourceError, match="--no-header"):
        read(tmp_path, text)
    assert len(read(tmp_path, text, header=False)) == 4
    assert len(read(tmp_path, text, header=True)) == 3


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("a,b\n", {"source": "payer"}, "--source names 'payer'"),
        ("source,target\na,b\n", {"weight": "amount"}, "--weight names 'amount'"),
        ("1,2\n", {"weight": "3"}, "--weight is 3, but the rows have 2"),
        ("1,2\n", {"source": "0"}, "counted from 1"),
        ("1,2\n", {"source": "2"}, "both ends"),
        ("1,2\n", {"timed": True}, "--time"),
        ("%%MatrixMarket matrix array real general\n1 1\n5\n", {}, "coordinate"),
        ("%%MatrixMarket matrix coordinate pattern general\n3 3 2\n1 2\n", {}, "promises 2 entries"),
        ("a,b\nZoë,c\n".encode("cp1252"), {}, "line 2: the byte 0xEB is not UTF-8"),
        ("a,b\n".encode("utf-16"), {}, "line 1: .*not UTF-8"),
        ("a,b\n".encode("utf-16-le"), {}, "line 1: .*not UTF-8"),
        (b"PK\x03\x04 and so on", {}, "zip"),
    ],
)
def test_refusals_that_skipping_does_not_lift(tmp_path, text, options, message):
    with pytest.raises(SourceError, match=message):
        read(tmp_path, text, skip_bad=True, **options)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("1,2,NaN", "NaN"),
        ("1,2,-1", "negative"),
        ("1,2,1e999", "infinite"),
        ("1,2,many", "'many' is not a number"),
        ('1,2,"1,234"', "may be 1.234 or 1234"),
        ("1,,2", "target id is empty"),
        ("1", "only one value"),
        ("1,2,3,4,5", "5 values but the header has 4"),
        ('1,"2,3', "quote is left open"),
        ("1," + "x" * 1025, "longer than 1,024"),
    ],
)
def test_a_bad_row_has_its_true_line(tmp_path, newline, row, reason):
    lines = [
        "# comment",
        "source,target,weight,note",
        "",
        '1,2,1,"two',
        'lines"',
        "# 8,9,1,x",
        row,
        "2,3,1,x",
        "2,3,1,x",
    ]
    text = newline.join(lines)
    with pytest.raises(SourceError, match=f"edges, line 7: .*{reason}"):
        read(tmp_path, text)
    batches = batches_of(tmp_path, text, skip_bad=True)
    assert triples(batches) == [*PLAIN, PLAIN[1]]
    assert [(reject.offset, reject.payload) for reject in rejects(batches)] == [(7, row.encode())]
    assert sum(batch.records for batch in batches) == 4


@pytest.mark.parametrize("text", ["1,2\n#N/A,3\n2,3\n", "ana,bo\n#python,bo\nbo,cy\n"])
def test_a_line_that_may_be_a_comment_is_not_dropped_silently(tmp_path, text):
    with pytest.raises(SourceError, match="line 2: this may be a comment or an edge"):
        read(tmp_path, text)


def test_lines_are_counted_across_blocks_and_long_lines(tmp_path):
    many = 3 * BATCH_ROWS + CHUNK_BYTES // 4
    text = "1 2\n" * many + "x" * (3 * MAX_ROW_BYTES) + "\n1 2\n1 2 -1\n"
    batches = batches_of(tmp_path, text, skip_bad=True)
    assert [reject.offset for reject in rejects(batches)] == [many + 1, many + 3]
    assert sum(len(batch.source) for batch in batches) == many + 1
    assert batches[0].source.dtype == np.int64


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("src,dst,Timestamp\n1,2,1970-01-01T00:00:05Z\n", {}),
        ("% sym unweighted\n1 2 1 5\n", {}),
        ("5 1 2\n", {"source": "2", "target": "3", "time": "1"}),
    ],
)
def test_times(tmp_path, text, options):
    batches = batches_of(tmp_path, text, timed=True, **options)
    assert (triples(batches), batches[0].time.tolist()) == (PLAIN[:1], [5])


def test_a_title_like_an_edge_above_from_and_to(tmp_path):
    text = "Payments, March\nfrom,to\nana,bo\n"
    with pytest.raises(SourceError, match=r"line 2: .*--header"):
        read(tmp_path, text)
    assert read(tmp_path, text, header=True) == [("ana", "bo", 1)]
