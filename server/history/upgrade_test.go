package history

import (
	"os/exec"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// releasedAccounting gives a folder with the accounting as release 0.1.0 left it.
func releasedAccounting(t *testing.T) string {
	dir := t.TempDir()
	must(exec.CommandContext(t.Context(), "tar", "-xzf", "../../deploy/fixtures/jobs-0.1.0.tar.gz", "--no-same-owner", "-C", dir, "--strip-components=3",
		"./server/server/accounting", "./server/server/accounting.db").Output())
	return dir
}

func TestTheRecordsOfAnEarlierReleaseTellTheSameOncePacked(t *testing.T) {
	plain, _ := sourceIn(t, releasedAccounting(t))
	var filling []*pb.AccountingRecord
	for sequence := plain.Ledger.Last() + 1; sequence < 1100; sequence++ {
		filling = append(filling, run(1000+sequence, 0, 1, func(e *pb.AccountingRecord) { e.Sequence = sequence }))
	}
	packed, _ := sourceIn(t, releasedAccounting(t), filling...)

	alice := []string{"alice"}
	want, got := jobsOf(t, plain, &pb.HistoryRequest{Owners: alice}), jobsOf(t, packed, &pb.HistoryRequest{Owners: alice})
	if len(want) < 5 || !slices.EqualFunc(got, want, func(a, b *pb.EndedJob) bool { return proto.Equal(a, b) }) {
		t.Errorf("got %v\nwant %v", got, want)
	}
	total := func(s Source) *pb.ReportRow {
		return must(s.Report(t.Context(), &pb.ReportRequest{Owners: alice}, epoch.AddDate(100, 0, 0))).Total
	}
	if want, got := total(plain), total(packed); want.Runs < 5 || !proto.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
}
