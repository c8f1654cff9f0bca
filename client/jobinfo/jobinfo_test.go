package jobinfo

import (
	"fmt"
	"strings"
	"testing"

	"gridiron/client/render"
	"gridiron/proto/pb"
)

func TestEachRelatedJobIsListedOnceAndInOrder(t *testing.T) {
	job := &pb.JobStatus{Pending: []*pb.Dependency{{Job: 9}, {Job: 2, Event: pb.Dependency_EVENT_STARTED}, {Job: 2}}, Dependants: []*pb.Dependency{{Job: 12}}}
	if got := fmt.Sprint(Predecessors(job), Successors(job)); got != "[2 9] [12]" {
		t.Error(got)
	}
}

func TestADeliveredStreamEndsUpAtItsDestination(t *testing.T) {
	files := &pb.Files{DeliverOutput: &pb.HostPath{Path: []byte("out")}, Error: []*pb.HostPath{{Path: []byte("err")}}}
	if got := fmt.Sprintf("%s %s %v", Stdout(files)[0].Path, Stderr(files)[0].Path, Stdout(nil)); got != "out err []" {
		t.Error(got)
	}
}

func TestOffersArePickedByNameOrShortcut(t *testing.T) {
	all := []*pb.Offer{{Name: "arch", Shortcut: "a"}, {Name: "slots", Shortcut: "s"}, {Name: "h_rt", Shortcut: "h_rt"}}
	for names, want := range map[string]string{"h_rt a": "arch,h_rt", "nosuch": "", "": "arch,slots,h_rt"} {
		if got := render.Commas(Offers(all, strings.Fields(names)), (*pb.Offer).GetName); got != want {
			t.Errorf("%q picks %s, want %s", names, got, want)
		}
	}
}
