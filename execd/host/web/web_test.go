package web

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
)

func TestOnlyThisHostsNamesAreServed(t *testing.T) {
	port, err := Open("127.0.0.1:0", "Alias.example.org")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = port.Serve(t.Context(), "head:6460", Metrics(), slog.New(slog.DiscardHandler)) }()
	for host, served := range map[string]bool{"localhost:1": true, "127.0.0.1": true, "head": true, "alias.example.org.": true, "other.example.org": false} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, port.URL("")+"metrics", nil)
		request.Host = host
		response, err := new(http.Transport).RoundTrip(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		if strings.Contains(string(body), "gridiron_build_info") != served || (response.StatusCode == http.StatusOK) != served {
			t.Errorf("%s: got %s", host, response.Status)
		}
	}
	if far, near := port.Reachable("head:6460"), port.Reachable("127.0.0.1:6460"); far != "" || near != port.Addr().String() {
		t.Errorf("a port on the loopback is reached at %q from afar, and at %q from here", far, near)
	}
}

func TestAPortCanBeOff(t *testing.T) {
	port, err := Open(Off)
	if err != nil || port.Reachable("head:6460") != "" || port.Serve(t.Context(), "head:6460", nil, nil) != nil {
		t.Errorf("got %v and %v", port, err)
	}
	if _, err := Open("6470"); err == nil {
		t.Error("a bare number is taken for an address")
	}
}
