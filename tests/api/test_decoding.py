import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regline.api import routes
from regline.api.schemas import lists
from regline.formats.json import decoding
from regline.formats.json.encoding import encode, encode_in_pieces
from regline.serving import pipeline
from regline.serving.limits import SMALL, Reservation
from regline.serving.problems import Reply
from regline.settings import Settings

TEXT = '{"x": [1, 2, 3], "y": [2, 4, 7.5], "x_name": "größe [m]"}'


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("zipped", [False, True])
def test_any_encoding_gives_one_answer(post, encoding, zipped):
    body = gzip.compress(TEXT.encode(encoding)) if zipped else TEXT.encode(encoding)
    headers = {"content-encoding": "gzip" if zipped else "identity", "content-type": "text/plain"}
    assert post("/v1/fit", body, headers=headers) == post("/v1/fit", TEXT)


def test_an_offer_of_http2_does_not_lose_the_body(post):
    offer = {
        "connection": "Upgrade, HTTP2-Settings",
        "upgrade": "h2c",
        "http2-settings": "AAMAAABk",
    }
    assert post("/v1/fit", TEXT, headers=offer)["n"] == 3


@pytest.mark.parametrize(
    "body", [b"", b'{"x": [1,', b"\xff\xfe\x00", b'{"x_name": "\xe9"}', b"[" * 100_000]
)
def test_what_is_not_json_is_malformed(post, body):
    assert post("/v1/fit", body, 400)["code"] == "malformed_body"


def test_bad_compression_is_named(post):
    post("/v1/fit", gzip.compress(TEXT.encode())[:-5], 400, headers={"content-encoding": "gzip"})
    post("/v1/fit", TEXT, 415, headers={"content-encoding": "br"})


@pytest.mark.parametrize(
    "bad", ["true", '"1"', "[1]", "[]", "{}", "NaN", "-Infinity", "1e999", "9" * 400]
)
@pytest.mark.parametrize("n", [3, 150_000])
def test_a_bad_value_has_one_pointer_at_every_size(post, bad, n):
    body = f'{{"x": {list(range(n + 1))}, "y": [{"1.5, " * n}{bad}]}}'
    assert [e["pointer"] for e in post("/v1/fit", body, 422)["errors"]] == [f"/y/{n}"]


@pytest.mark.parametrize(
    "pairs",
    ["[1,2,3],[4]", "[[1],2],[3,4]", "[[1,2],[]],[3,4]", '"ab",[3,4]', '{"a":1,"b":2}', "1,2"],
)
def test_pairs_of_the_wrong_shape_are_never_reshaped(post, pairs):
    problem = post("/v1/fit", f'{{"pairs": [{pairs}, [5,6], [7,9]]}}', 422)
    assert problem["errors"][0]["pointer"].startswith("/pairs/0")


def test_a_column_sent_twice_is_not_lost_in_silence(post):
    problem = post("/v1/fit", '{"x": [1, 2], "y": [1, 3], "x": [5, 9]}', 400)
    assert 'duplicate key "x"' in problem["detail"]


@pytest.mark.parametrize("before", [0, 9000])
@pytest.mark.parametrize("name", ["x", "x [m]"])
def test_a_key_sent_twice_in_a_point_is_not_lost_in_silence(post, before, name):
    points = '{"x": 1, "y": 2},' * before + '{"x": 2, "y": 3}, {"x": 3, "y": 5, "y": 50}'
    problem = post("/v1/fit", f'{{"x_name": "{name}", "points": [{points}]}}', 400)
    assert 'duplicate key "y"' in problem["detail"]


def test_a_key_sent_twice_in_a_nested_object_is_not_lost_in_silence(post):
    assert 'key "std"' in post("/v1/simulate", '{"x": {"std": 1, "std": 2}}', 400)["detail"]


def test_a_bad_point_is_named_by_its_place_in_the_whole_list(post):
    points = [{"x": 1, "y": 2}] * 9000 + [{"x": 1, "y": "2"}]
    assert post("/v1/fit", {"points": points}, 422)["errors"][0]["pointer"] == "/points/9000/y"


def test_a_key_with_a_nul_is_an_unknown_field(post):
    problem = post("/v1/fit", {"x\0": [1, 2], "y": [1, 3]}, 422)
    assert problem["errors"][0]["pointer"] == "/x\0"


@pytest.mark.parametrize("name", ["[", "{", "\\u005b", "\\u007B", "[["])
def test_a_bracket_in_a_name_hides_no_nested_list(post, name):
    body = f'{{"x_name": "{name}", "x": [1, [2], 3], "y": [1, 2, 4]}}'
    assert post("/v1/fit", body, 422)["errors"][0]["pointer"] == "/x/1"


def test_a_key_does_not_end_at_a_nul(post):
    refusal = post("/v1/fit", {"x": [1, 2, 3], "y": [2, 4, 7], "weights\0": [1, 2, 3]}, 422)
    assert "no such field" in refusal["detail"]
    post("/v1/fit", {"points": [{"x\0": 1, "y": 2}, {"x\0": 2, "y": 3}]}, 422)


def test_integers_beyond_64_bits_are_numbers(post):
    fit = post("/v1/fit", {"x": [10**20, 2 * 10**20, 3 * 10**20], "y": [1, 2, 4]})
    assert fit["coefficients"]["slope"]["estimate"] == 1.5e-20


numbers = st.integers(-9, 9) | st.floats() | st.integers()
anything = st.recursive(
    numbers | st.none() | st.booleans() | st.sampled_from(["[", "drop", "hc1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner),
    max_leaves=5,
)
column = st.lists(numbers, min_size=3, max_size=3) | st.lists(
    numbers | anything, min_size=3, max_size=3
)
options = dict.fromkeys(("missing", "covariance", "x_name", "at", "clusters"), anything)


def texts(*choices):
    good = st.sampled_from(choices)
    return st.tuples(
        good, good | anything | st.sampled_from(["", "null", '2026-01-02","2026-01-03']), good
    )


bodies = st.fixed_dictionaries(
    {"x": column, "y": column}, optional=options | {"weights": column}
) | (
    st.fixed_dictionaries({"pairs": st.lists(st.lists(numbers, min_size=2, max_size=2) | anything)})
    | st.fixed_dictionaries(
        {"points": st.lists(st.dictionaries(st.sampled_from("xyz"), numbers | anything))}
    )
    | st.fixed_dictionaries({"times": texts("2026-01-02", "2026-03-01T10:00:00Z"), "y": column})
    | st.fixed_dictionaries({"x": column, "y": column, "clusters": texts("1", "b")})
)


def answer(body):
    job = pipeline.Job("/v1/fit", routes.fit, b"", False, "test")
    result = pipeline.answer(job, body, Reservation(Settings(), job.route, SMALL))
    if isinstance(result, Reply):
        assert result.status in (400, 422)
        return result.body
    assert b"".join(encode_in_pieces(result)) == encode(result)
    return encode(result)


@pytest.mark.parametrize("zone", ["", "Z", "z", "+05:30", "-00:00", "+24:00", "+01:60"])
@pytest.mark.parametrize(
    "time",
    ["2024-02-29T23:59", "1969-12-31 23:59:07.25", "2016-12-31T23:59:60", "2026-02-30T00:00",
     "2026-01-01T24:00", "0000-01-01T00:00", "0001-01-01T00:00", "２０２６-01-01T00:00"],
)  # fmt: skip
def test_a_few_times_are_read_as_many_are(monkeypatch, time, zone):
    body = json.dumps({"times": [time + zone, "2026-03-01", "2026-03-05"], "y": [1, 2, 4]}).encode()
    few = answer(body)
    monkeypatch.setattr(lists, "_FEW_TIMES", 0)
    assert answer(body) == few


@settings(max_examples=700)
@given(bodies.map(lambda body: json.dumps(body).encode()) | st.binary(max_size=20))
def test_the_quick_parser_changes_no_answer_and_no_refusal(body):
    quick = answer(body)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(decoding, "_decode_flat", lambda *_: None)
        assert answer(body) == quick
