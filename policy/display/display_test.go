package display

import "testing"

func TestParse(t *testing.T) {
	for name, want := range map[string]struct {
		display Name
		local   bool
	}{
		":0": {Name{}, true}, "unix:3.1": {Name{"", 3, 1}, true}, "desk/unix:2": {Name{"", 2, 0}, true},
		"localhost:10.0": {Name{"localhost", 10, 0}, true}, "[::1]:7": {Name{"::1", 7, 0}, true},
		"desk.example.org:0.2": {Name{"desk.example.org", 0, 2}, false}, "tcp/desk:1": {Name{"desk", 1, 0}, false},
	} {
		if got, err := Parse(name); err != nil || got != want.display || got.Local() != want.local {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	for _, name := range []string{"", "7", "desk", ":", ":x", ":1.", ":-1", ":99999"} {
		if _, err := Parse(name); err == nil {
			t.Errorf("%q is taken", name)
		}
	}
}
