package x11

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gridiron/policy/display"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func useAuthority(t *testing.T, content []byte) {
	path := filepath.Join(t.TempDir(), "authority")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("XAUTHORITY", path)
}

func record(wanted *entry, cookie string) []byte {
	wanted.data = []byte(cookie)
	return wanted.encode()
}

func TestTheCookieIsThatOfTheHostAndTheNumber(t *testing.T) {
	desk, other := &net.TCPAddr{IP: net.ParseIP("192.0.2.1")}, entryFor(nil, 1)
	other.protocol = []byte("XDM-AUTHORIZATION-1")
	anyHost := &entry{family: familyWild, number: []byte("3"), protocol: []byte(cookieProtocol)}
	last := record(entryFor(nil, 4), "cut short")
	useAuthority(t, slices.Concat(record(other, "other"), record(entryFor(desk, 1), "desk"), record(entryFor(nil, 1), "here"), record(anyHost, "any"), last[:len(last)-1]))
	for wanted, want := range map[*entry]string{
		entryFor(nil, 1): "here", entryFor(&net.TCPAddr{IP: net.IPv6loopback}, 1): "here", entryFor(desk, 1): "desk",
		entryFor(desk, 3): "any", entryFor(nil, 2): "", entryFor(nil, 4): "",
	} {
		if got := findCookie(wanted); string(got) != want {
			t.Errorf("%+v: got %q, want %q", wanted, got, want)
		}
	}
}

// forwarded gives a Proxy, and the listener at which its clients come out.
func forwarded(t *testing.T) (*Proxy, net.Listener) {
	proxy, server := must(Listen(0)), must(net.Listen("tcp", "127.0.0.1:0"))
	near, far := net.Pipe()
	t.Cleanup(func() { proxy.Close(); _, _ = server.Close(), near.Close() })
	to := display.Name{Host: "127.0.0.1", Number: uint16(server.Addr().(*net.TCPAddr).Port - firstPort)}
	useAuthority(t, record(entryFor(nil, to.Number), "the real one"))
	proxy.Serve(near)
	go Forward(far, to)
	return proxy, server
}

var (
	littleEndian = &setup{head: []byte{'l', 0, 11, 0, 0, 0}, order: binary.LittleEndian}
	bigEndian    = &setup{head: []byte{'B', 0, 0, 11, 0, 0}, order: binary.BigEndian}
)

func connect(t *testing.T, proxy *Proxy, opening []byte) net.Conn {
	conn := must(net.Dial("tcp", proxy.listeners[0].Addr().String()))
	t.Cleanup(func() { _ = conn.Close() })
	must(conn.Write(opening))
	return conn
}

func TestClientsArriveWithTheRealCookieAndHoldUpNoOther(t *testing.T) {
	proxy, server := forwarded(t)
	own, _ := cutEntry(proxy.Authority())
	flood := bytes.Repeat([]byte("event"), 4<<20)
	var clients []net.Conn
	for _, kind := range []*setup{littleEndian, bigEndian} {
		clients = append(clients, connect(t, proxy, kind.with(own.data)))
		conn := must(server.Accept())
		if got := must(readSetup(conn)); string(got.cookie) != "the real one" || !bytes.Equal(got.head, kind.head) {
			t.Errorf("the server got %+v", got)
		}
		go func() { _, _ = conn.Write(flood); _ = conn.Close() }()
	}
	for _, client := range slices.Backward(clients) {
		if got := must(io.ReadAll(client)); !bytes.Equal(got, flood) {
			t.Errorf("got %d bytes of %d", len(got), len(flood))
		}
	}
}

func TestRefusalsSayWhy(t *testing.T) {
	proxy, server := forwarded(t)
	_ = server.Close()
	for _, c := range []struct {
		cookie []byte
		want   string
	}{
		{nil, "belongs to a job"}, {[]byte{}, "belongs to a job"}, {make([]byte, 16), "belongs to a job"},
		{[]byte("the real one"), "belongs to a job"}, {proxy.cookie, "cannot reach display 127.0.0.1:"},
	} {
		answer := must(io.ReadAll(connect(t, proxy, bigEndian.with(c.cookie))))
		if answer[0] != 0 || len(answer) != 8+4*int(binary.BigEndian.Uint16(answer[6:])) || !strings.Contains(string(answer[8:][:answer[1]]), c.want) {
			t.Errorf("with %q: got %q", c.cookie, answer)
		}
	}
	if answer := must(io.ReadAll(connect(t, proxy, []byte("GET / HTTP/1")))); len(answer) > 0 {
		t.Errorf("what is no X client got %q", answer)
	}
}

func TestEachProxyHasItsOwnNumberAndCookie(t *testing.T) {
	one, two := must(Listen(0)), must(Listen(0))
	defer one.Close()
	defer two.Close()
	if one.Display == two.Display || bytes.Equal(one.cookie, two.cookie) {
		t.Errorf("%+v and %+v", one, two)
	}
}
