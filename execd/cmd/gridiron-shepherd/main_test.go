package main

import (
	"os/exec"
	"strings"
	"testing"
)

// A host has a shepherd for each slot, and gRPC would double the size and the start-up of each.
func TestTheShepherdDoesNotLinkGRPC(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil || strings.Contains(string(packages), "google.golang.org/grpc") {
		t.Errorf("%v\n%s", err, packages)
	}
}
