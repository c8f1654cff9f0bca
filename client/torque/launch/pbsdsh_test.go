package launch

import (
	"fmt"
	"strings"
	"testing"

	"gridiron/client/render"
)

func TestPbsdshPicksProcessors(t *testing.T) {
	j := &Job{machines: strings.Fields("n1.example.org n1.example.org n2 n3 n3"), hosts: strings.Fields("n1.example.org n2 n3")}
	// Each place is a line of the machine file, and the number of its host.
	for line, want := range map[string]string{
		"":          "[{0 0} {1 0} {2 1} {3 2} {4 2}]",
		"-u":        "[{0 0} {2 1} {3 2}]",
		"-c 3":      "[{0 0} {1 0} {2 1}]",
		"-u -n 2":   "[{3 2}]",
		"-h n1":     "[{0 0}]",
		"-h n*":     "n* not found",
		"-u -c 4":   "only 3 nodes available",
		"-n 5":      "only 5 nodes available",
		"-n 1 -c 1": "-n cannot go with -c or -h",
	} {
		var settings pbsdsh
		if _, err := pbsdshOptions.Parse(&settings, strings.Fields(line)); err != nil {
			t.Fatal(err)
		}
		ranks, err := settings.pick(j)
		places := render.Map(ranks, func(rank int) string {
			identity := j.Task(rank, 2, []string{"true"}, nil).Launch.Identity
			return fmt.Sprintf("{%s %s}", identity[1].Value, identity[0].Value)
		})
		if got := render.IfElse(err == nil, fmt.Sprint(places), fmt.Sprint(err)); got != want {
			t.Errorf("pbsdsh %s gives %s, want %s", line, got, want)
		}
	}
}
