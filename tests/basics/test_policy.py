import contextlib
import dataclasses
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from subagent_lab import LabError, Policy

FIELDS = [field.name for field in dataclasses.fields(Policy)]


def test_spellings_of_one_policy_are_equal():
    typed = Policy.of({"Strategy": " Fork", "compact-window": "150k", "cacheTtl": False, "keep alive": "yes"})
    plain = Policy(strategy="fork", compact_window=150_000, cache_ttl="off", keep_alive=True)
    assert (typed, hash(typed), typed.label) == (plain, hash(plain), plain.label)
    assert pickle.loads(pickle.dumps(plain)) == Policy.of(plain.to_dict()) == plain


def test_a_policy_is_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Policy().model = "opus"


def test_a_map_chooses_by_role():
    policy = Policy(strategy={"Explore": "independent", "*": "fork"}, subagent_model={"explore": "haiku"})
    assert [policy.strategy_for(role) for role in ("explore", "Plan")] == ["independent", "fork"]
    assert [policy.subagent_model_for(role) for role in ("Explore", "Plan")] == ["haiku", None]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"strategy": "frok"}, "Did you mean 'fork'"),
        ({"strategy": "fork", "subagent_model": "haiku"}, "parent's model"),
        ({"strategy": {"Plan": "fork"}, "subagent_model": {"plan": "haiku"}}, "parent's model"),
        ({"compact_window": 150}, "too few"),
        ({"compact_window": "lots"}, "whole number"),
        ({"cache_ttl": "2h"}, "cache_ttl"),
        ({"max_concurrency": 0}, "from 1 up"),
        ({"keep_alive": "maybe"}, "true or false"),
        ({"model": 5}, "alias or id"),
        ({"windwo": 1}, "Unknown key"),
    ],
)
def test_a_bad_policy_names_the_cause(fields, message):
    with pytest.raises(LabError, match=message):
        Policy.of(fields)


POLICIES = st.builds(
    Policy,
    strategy=st.sampled_from([None, "inline", "independent", {"Explore": "inline"}]),
    model=st.sampled_from([None, "opus"]),
    compact_window=st.sampled_from([None, "off", 150_000, 150_001]),
    keep_alive=st.sampled_from([None, True, False]),
)


@given(POLICIES, POLICIES)
def test_labels_differ_whenever_policies_do(one, other):
    assert (one.label == other.label) == (one == other)


VALUES = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4) | st.just("fork")


@given(
    st.dictionaries(
        st.sampled_from(FIELDS), VALUES | st.dictionaries(st.text(max_size=2), VALUES), max_size=2
    )
)
def test_any_fields_give_a_policy_or_a_clear_error(fields):
    with contextlib.suppress(LabError):
        policy = Policy.of(fields)
        assert Policy.of(policy.to_dict()).label == policy.label
