package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/server/authority"
	"gridiron/server/ledger"
	"gridiron/server/storage"
	"gridiron/server/store"
)

// history compares a cluster that has ten million accounting records with one that has ten thousand.
func history(ctx context.Context) {
	built := buildCommands()
	defer built.remove()
	small, large := measureHistory(ctx, built, 10_000), measureHistory(ctx, built, scaled(10_000_000))
	compare("qacct -j", small.command, large.command)
	compare("its call alone", small.call, large.call)
	compare("restart", small.restart, large.restart)
}

type historyTimes struct{ command, call, restart time.Duration }

func measureHistory(ctx context.Context, built commands, records int) (t historyTimes) {
	h := newHead()
	writeHistory(h.dir, uint64(records))
	h.start(ctx)
	defer h.remove()
	anyJob := func(int) uint64 { return 1 + rand.Uint64N(uint64(records)) } //nolint:gosec // it need not be hard to guess
	t.command = built.timeQuery(h, "qacct", 500, anyJob)
	t.call = median(500, func(try int) {
		found := 0
		for _, err := range h.manager.Accounting(ctx, &pb.AccountingRequest{Job: anyJob(try)}) {
			check(err)
			found++
		}
		if found != 1 {
			check(errors.New("a job is missing from the accounting"))
		}
	})
	restarts := make([]time.Duration, 9)
	for i := range restarts {
		h.kill()
		restarts[i] = h.start(ctx)
	}
	t.restart = medianOf(restarts)
	return t
}

// writeHistory uses the server's own packages, since running so many jobs would take ten minutes.
func writeHistory(dir string, records uint64) {
	s := must(store.Open(filepath.Join(dir, storage.StoreFile)))
	must(authority.Open(filepath.Join(dir, storage.AuthorityFile)))
	numbers := &pb.Record{Time: timestamppb.Now(), Decision: &pb.Record_Imported{Imported: &pb.Counters{Job: records, Sequence: records}}}
	check(errors.Join(s.Commit(&pb.Commit{Number: 1, Records: []*pb.Record{numbers}, LastSequence: records}, 0), s.Close()))

	const chunk = 50_000
	l, first := must(ledger.Open(dir, ledger.Stored{}, slog.Default())), time.Now().Add(-time.Duration(records)*time.Second)
	for done := uint64(0); done < records; done += chunk {
		var chunkRecords []*pb.AccountingRecord
		for n := done + 1; n <= min(done+chunk, records); n++ {
			at := timestamppb.New(first.Add(time.Duration(n) * time.Second))
			chunkRecords = append(chunkRecords, &pb.AccountingRecord{
				Sequence: n, Job: n, Name: fmt.Appendf(nil, "sample_%d", n/1000), Owner: fmt.Sprintf("user%04d", n/100%1000), Group: "users",
				Queue: "all.q", Host: fmt.Sprintf("node%05d", n%10_000), Slots: 1, Submitted: at, Started: at, Ended: at,
				Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED}, Disposition: pb.Disposition_DISPOSITION_DONE, Usage: &pb.Usage{UserTime: durationpb.New(time.Second)},
			})
		}
		for l.Append(chunkRecords); l.Copied() < done; {
			time.Sleep(5 * time.Millisecond)
		}
	}
	check(l.Close())
}
