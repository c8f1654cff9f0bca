package migrate

import (
	"encoding/json"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"gridiron/client"
	"gridiron/client/remote"
	"gridiron/deploy/private/privatetest"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func TestOnlyARealImportChangesTheCluster(t *testing.T) {
	dump := t.TempDir()
	check(os.WriteFile(dump+"/print-server.txt", []byte("create queue long\nset queue long queue_type = Execution\nset server scheduling = True\n"), 0o644))
	privatetest.Run(t, func(cluster *client.Client, _ string) {
		ctx, out := t.Context(), new(strings.Builder)
		imported := func() bool {
			return must(remote.ReadConfig(ctx, cluster)).Config[config.Key{Kind: pb.Kind_KIND_QUEUE, Name: "long"}] != nil
		}
		privatetest.Want(t, out, Import{Since: time.Now(), KeepConfig: true}.Torque(ctx, cluster, out, dump), "Imported:\n  jobs  ", "there is no "+dump+"/accounting")
		privatetest.Want(t, out, Import{}.GridEngine(ctx, cluster, out, dump), "is not a dump of a site")
		privatetest.Want(t, out, Import{DryRun: true}.Torque(ctx, cluster, out, dump), "Would import:\n  queues  ", "there is no "+dump+"/nodes", "This was a dry run")
		if imported() {
			t.Error("the queue is there too early")
		}
		privatetest.Want(t, out, Import{}.Torque(ctx, cluster, out, dump), "Imported:\n", "Not carried over:\n", "Note:\n")
		if !imported() {
			t.Error("the queue is missing")
		}
	})
}

func TestASimulationOnFewerSlotsMakesJobsWait(t *testing.T) {
	trace := t.TempDir() + "/trace.swf"
	check(os.WriteFile(trace, []byte("1 0 0 100 1 -1 -1 1 100 -1 1 1 1 -1 -1 -1 -1 -1\n2 0 0 100 1 -1 -1 1 100 -1 1 1 1 -1 -1 -1 -1 -1\n"), 0o644))
	var reports [3]strings.Builder
	for i := range reports {
		check((&Simulation{SWF: trace, Slots: uint32(i + 1), Policy: "default", JSON: true}).Run(t.Context(), nil, &reports[i]))
	}
	var waits [3]float64
	for i := range waits {
		var report map[string]any
		check(json.Unmarshal([]byte(reports[i].String()), &report))
		waits[i], _ = report["mean_wait_seconds"].(float64)
	}
	if waits != [3]float64{50, 0, 0} {
		t.Errorf("the mean waits are %v in %s", waits, &reports[0])
	}
	for text, s := range map[string]Simulation{
		"--slots must be":    {SWF: trace, Policy: "easy"},
		"there is no policy": {SWF: trace, Slots: 1, Policy: "fast"},
		"write NAME=VALUE":   {SWF: trace, Slots: 1, Policy: "easy", Settings: []string{"nonsense=1"}},
	} {
		privatetest.Want(t, new(strings.Builder), s.Run(t.Context(), nil, io.Discard), text)
	}
}
