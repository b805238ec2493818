from hashlib import sha256

from lux.core.hashing import digest, fraction


def test_a_digest_is_half_the_sha256_of_canonical_json():
    expected = sha256('["unit/1",{"a":"é","b":[1,null]}]'.encode()).hexdigest()[:32]
    assert digest("unit/1", {"b": (1, None), "a": "é"}) == expected


def test_schemes_boundaries_and_types_are_told_apart():
    inputs = [("a/1", "xy"), ("a/2", "xy"), ("a/1", "x", "y"), ("a/1", 1), ("a/1", "1"), ("a/1", True)]
    assert len({digest(*parts) for parts in inputs}) == len(inputs)


def test_fractions_spread_evenly():
    tenths = [int(fraction("split/1", number) * 10) for number in range(5000)]
    assert set(tenths) == set(range(10))
    assert all(430 < tenths.count(tenth) < 570 for tenth in range(10))
