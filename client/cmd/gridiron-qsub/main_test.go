package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestNothingThatIsSlowToStartIsLinked(t *testing.T) {
	listing, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	for _, heavy := range []string{"google.golang.org/grpc", "crypto", "net/http", "gridiron/policy/config"} {
		if slices.Contains(strings.Fields(string(listing)), heavy) {
			t.Errorf("%s is linked", heavy)
		}
	}
}
