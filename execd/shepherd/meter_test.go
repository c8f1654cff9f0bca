package shepherd_test

import (
	"os"
	"strings"
	"testing"

	"gridiron/proto/pb"
)

func TestTheShepherdsOwnSizeIsNoPartOfARunsPeak(t *testing.T) {
	d := newDaemon(t)
	for _, script := range []string{"exit\n" + strings.Repeat("#", 30<<20), ":"} {
		d.assign(script)
		if usage := d.expectEnd(pb.Cause_CAUSE_EXITED, 0).Usage; usage.MaxRssBytes == 0 || usage.PeakMemoryBytes < usage.MaxRssBytes || usage.PeakMemoryBytes > 6<<20 {
			t.Errorf("a script of %d bytes has used %v", len(script), usage)
		}
	}
}

func TestAPeakBetweenSamplesIsReported(t *testing.T) {
	d := newDaemon(t)
	d.assign("dd if=/dev/zero of=/dev/null bs=200M count=1")
	if peak := d.expectEnd(pb.Cause_CAUSE_EXITED, 0).Usage.PeakMemoryBytes >> 20; peak < 195 || peak > 220 {
		t.Errorf("the peak is %d MiB", peak)
	}
}

func TestARunIsHeldToItsScratchLimit(t *testing.T) {
	const fill = `head -c 2M /dev/urandom >"$TMPDIR/file"`
	d := newDaemon(t)
	d.assign(fill, limit(pb.Limit_KIND_SCRATCH, 2<<20))
	if usage := d.expectEnd(pb.Cause_CAUSE_EXITED, 0).Usage; usage.PeakScratchBytes != 2<<20 {
		t.Error("a run that ended before any sample has used", usage)
	}
	d.assign(fill+`; until [ -e more ]; do sleep 0.01; done; cp "$TMPDIR/file" "$TMPDIR/copy"`+idle, limit(pb.Limit_KIND_SCRATCH, 3<<20))
	d.await(func(event *pb.Event) bool { return event.ScratchBytes == 2<<20 })
	d.must(os.WriteFile(d.path("more"), nil, 0o600))
	if verdict := d.expectEnd(pb.Cause_CAUSE_SCRATCH_LIMIT, 137).Verdict; verdict.Used <= 3<<20 || !strings.Contains(d.read("out"), "of scratch space on n1, where its limit (the_limit) is 3M") {
		t.Errorf("got %v and the output %q", verdict, d.read("out"))
	}
}
