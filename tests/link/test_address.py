import pytest

from tandem.core.errors import InputError
from tandem.link.address import Address, edges_in
from tandem.link.credentials import credentials_for


@pytest.mark.parametrize(
    ("text", "target"),
    [("127.0.0.1:1", "ipv4:127.0.0.1:1"), ("LocalHost:2", "ipv4:127.0.0.1:2"), ("[::1]:3", "ipv6:[::1]:3")],
)
def test_loopback_needs_no_credentials_and_no_resolver(text, target):
    address = Address.parse(text, "edge")
    assert address.target == target
    assert credentials_for(address, "", "vehicle") is None


@pytest.mark.parametrize("text", ["0.0.0.0:1", "[::]:1", "192.0.2.1:1", "localhost.example:1", "127.0.0.1.example:1"])
def test_anywhere_else_needs_credentials(text):
    with pytest.raises(InputError, match="beyond loopback, so it needs TLS"):
        credentials_for(Address.parse(text, "edge"), "", "vehicle")


def test_a_host_named_like_a_scheme_stays_a_host():
    assert Address.parse("unix:80", "edge").target == "dns:///unix:80"


@pytest.mark.parametrize("text", ["", "host", ":1", "a:65536", "a:1\n", "::1:5", "[1:2]:5", "http://a:1", "a:1,b:2"])
def test_a_bad_address_is_named(text):
    with pytest.raises(InputError, match=r"edge is .*Give HOST:PORT"):
        Address.parse(text, "edge")


def test_edges_keep_their_order_whatever_the_spaces_and_repeats():
    assert list(map(str, edges_in(" b:2, [::1]:1,localhost:3,127.0.0.1:3,"))) == ["b:2", "[::1]:1", "127.0.0.1:3"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("a:1,b", "An edge is 'b'"),
        (",", "Give HOST:PORT"),
        ("a:1,b:0", "never 0"),
        (",".join(f"a:{n}" for n in range(1, 10)), "at most 8"),
    ],
)
def test_a_bad_list_of_edges_is_refused(text, fault):
    with pytest.raises(InputError, match=fault):
        edges_in(text)
