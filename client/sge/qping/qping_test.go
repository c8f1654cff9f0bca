package qping

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

func TestGridEnginesPortsStandForGridirons(t *testing.T) {
	t.Setenv("SGE_QMASTER_PORT", "701")
	for words, want := range map[string]string{
		"qmaster 6444": "6460 6444", "qmaster 536": "6460 536", "qmaster 701": "6460 701", "qmaster 6460": "6460", "qmaster 6445": "6445",
		"execd 6445": "6461 6445", "execd 701": "701", "execd 7000": "7000",
	} {
		name, port, _ := strings.Cut(words, " ")
		if got := components[name].ports(port); !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%s: got %v", words, got)
		}
	}
}

func TestBadCommandLines(t *testing.T) {
	for _, line := range []string{"", "head 6444 qmaster", "head port qmaster 1", "-i 0 head 6444 qmaster 1", "-dump head 6444 qmaster 1"} {
		if _, err := parse(strings.Fields(line)); err == nil {
			t.Errorf("%q is taken", line)
		}
	}
}

func TestLayouts(t *testing.T) {
	now := time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)
	response := &pb.PingResponse{
		Started: timestamppb.New(now.Add(-time.Minute)), Uptime: durationpb.New(time.Minute), Clients: 4, Unread: 2, Unsent: 3,
		State: "busy", Severity: pb.PingResponse_SEVERITY_WARNING,
	}
	for option, want := range map[string]string{
		"-tcp": "03/04/2026 05:06:07 endpoint head/qmaster/1 at port 6444 is up for 60 seconds\n",
		"-info": `03/04/2026 05:06:07:
SIRM version:             0.1
SIRM message id:          1
start time:               03/04/2026 05:05:07 (1772600707)
run time [s]:             60
messages in read buffer:  2
messages in write buffer: 3
no. of connected clients: 4
status:                   1
info:                     busy | WARNING

`,
	} {
		c, err := parse([]string{option, "head", "6444", "qmaster", "1"})
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		c.print(&got, now, 1, response)
		if got.String() != want {
			t.Errorf("%s: got\n%s", option, &got)
		}
	}
}
