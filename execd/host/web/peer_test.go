package web_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"gridiron/execd/host/web"
)

func TestOnlyAnOpenAndDirectConnectionHasAUser(t *testing.T) {
	mayLook, users := make(chan struct{}), make(chan string)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		<-mayLook
		uid, known := web.LocalUser(r)
		users <- fmt.Sprint(uid, known)
	}))
	defer server.Close()
	for _, c := range []struct {
		header string
		hangUp bool
		want   string
	}{
		{"Accept: */*", false, fmt.Sprint(os.Getuid(), true)},
		{"X-Forwarded-For: 192.0.2.1", false, "0 false"},
		{"Accept: */*", true, "0 false"},
	} {
		conn, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(conn, "GET / HTTP/1.0\r\n%s\r\n\r\n", c.header)
		if c.hangUp {
			_ = conn.Close()
		}
		mayLook <- struct{}{}
		if got := <-users; got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
		_ = conn.Close()
	}
}
