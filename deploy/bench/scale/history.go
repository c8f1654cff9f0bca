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

// history compares a cluster that has ten million accounting records with one that has ten thousand. Both cover a year.
func history(ctx context.Context) {
	built := buildCommands()
	defer built.remove()
	small, large := measureHistory(ctx, built, 10_000), measureHistory(ctx, built, uint64(scaled(10_000_000)))
	for i := range small {
		compare(small[i].what, small[i].took, large[i].took)
	}
}

type timing struct {
	what string
	took time.Duration
}

func measureHistory(ctx context.Context, built commands, records uint64) (times []timing) {
	h := newHead()
	writeHistory(h.dir, records)
	h.start(ctx)
	defer h.remove()
	note := func(what string, took time.Duration) { times = append(times, timing{what, took}) }
	anyJob := func(int) uint64 { return 1 + rand.Uint64N(singleJobs(records)) } //nolint:gosec // it need not be hard to guess
	note("qacct -j", built.timeQuery(h, "qacct", 500, anyJob))
	note("its call alone", median(500, func(try int) {
		found := 0
		for _, err := range h.manager.Accounting(ctx, &pb.AccountingRequest{Job: anyJob(try)}) {
			check(err)
			found++
		}
		if found != 1 {
			check(errors.New("a job is missing from the accounting"))
		}
	}))
	restarts := make([]time.Duration, 9)
	for i := range restarts {
		h.kill()
		restarts[i] = h.start(ctx)
	}
	note("restart", medianOf(restarts))

	h.profile("history")
	queries := historyQueries(ctx, h, records)
	for _, query := range queries {
		note(query.what, median(5, func(int) { query.run() }))
	}
	return append(times, timeBystander(ctx, h, queries)...)
}

type historyQuery struct {
	what string
	run  func()
}

// historyQueries are the calls of `gridiron history` and `gridiron report`. Each checks its answer.
func historyQueries(ctx context.Context, h *head, records uint64) []historyQuery {
	list := func(request *pb.HistoryRequest, finds bool) func() {
		request.Limit = 100
		return func() {
			if jobs := must(h.manager.History(ctx, request)); len(jobs) > 0 != finds {
				check(fmt.Errorf("%v gives %d jobs", request, len(jobs)))
			}
		}
	}
	sum := func(key pb.ReportRequest_Key, sinceDays, untilDays int, runs uint64) func() {
		ago := func(days int) *timestamppb.Timestamp { return timestamppb.New(time.Now().AddDate(0, 0, -days)) }
		return func() {
			request := &pb.ReportRequest{By: []pb.ReportRequest_Key{key}, Since: ago(sinceDays), Until: ago(untilDays)}
			if got := must(h.manager.Report(ctx, request)).Total.Runs; got < runs || got > runs+runs/10 {
				check(fmt.Errorf("%v counts %d runs, and not about %d", request, got, runs))
			}
		}
	}
	return []historyQuery{
		{"history: a user's latest 100", list(&pb.HistoryRequest{Owners: []string{"user0001"}}, true)},
		{"history: that user's failures", list(&pb.HistoryRequest{Owners: []string{"user0001"}, Outcomes: []string{"failed"}}, true)},
		{"history: everybody's, with the array", list(&pb.HistoryRequest{}, true)},
		{"history: a name that nobody has used", list(&pb.HistoryRequest{Name: []byte("*none*")}, false)},
		{"report: a month by user", sum(pb.ReportRequest_KEY_USER, 90, 60, records/13)},
		{"report: the year by user", sum(pb.ReportRequest_KEY_USER, 400, 0, records)},
		{"report: the year by host", sum(pb.ReportRequest_KEY_HOST, 400, 0, records)},
	}
}

// timeBystander times another user's submits: alone, and while all the queries are made at once, over and over.
func timeBystander(ctx context.Context, h *head, queries []historyQuery) []timing {
	f := newFakeNodes(ctx, h, 1, slotsPerHost, false)
	defer f.close()
	bystander := newUsers(ctx, f, 1)[0]
	bystander.timeSubmits(pb.Hold_HOLD_USER) // the first take longer
	usual, slowest := bystander.timeSubmits(pb.Hold_HOLD_USER)
	defer inBackground(len(queries), func(i int) { queries[i].run() })()
	usualBeside, slowestBeside := bystander.timeSubmits(pb.Hold_HOLD_USER)
	return []timing{{"a submit", usual}, {"the slowest of 1,000", slowest}, {"a submit beside all of those calls", usualBeside}, {"the slowest of 1,000", slowestBeside}}
}

// singleJobs is how many of the records are each of a job of their own. The last twentieth are the tasks of one array.
func singleJobs(records uint64) uint64 { return records - records/20 }

// writeHistory uses the server's own packages, since running so many jobs would take ten minutes.
func writeHistory(dir string, records uint64) {
	s := must(store.Open(filepath.Join(dir, storage.StoreFile)))
	must(authority.Open(filepath.Join(dir, storage.AuthorityFile)))
	numbers := &pb.Record{Time: timestamppb.Now(), Decision: &pb.Record_Imported{Imported: &pb.Counters{Job: records, Sequence: records}}}
	check(errors.Join(s.Commit(&pb.Commit{Number: 1, Records: []*pb.Record{numbers}, LastSequence: records}, 0), s.Close()))

	const chunk, year = 50_000, 365 * 24 * time.Hour
	l, first := must(ledger.Open(dir, ledger.Stored{}, slog.Default())), time.Now().Add(-year)
	random := rand.New(rand.NewPCG(1, 2)) //nolint:gosec // as above
	for done := uint64(0); done < records; done += chunk {
		var chunkRecords []*pb.AccountingRecord
		for n := done + 1; n <= min(done+chunk, records); n++ {
			record := pastRun(random, min(n, singleJobs(records)+1), first.Add(year/time.Duration(records)*time.Duration(n)))
			record.Sequence = n
			if n > singleJobs(records) {
				record.Array, record.Task = true, uint32(n-singleJobs(records))
			}
			chunkRecords = append(chunkRecords, record)
		}
		for l.Append(chunkRecords); l.Copied() < done; {
			time.Sleep(5 * time.Millisecond)
		}
	}
	for unstoredSegments(l) > 1 {
		time.Sleep(time.Second)
	}
	check(l.Close())
}

// pastRun has one of 1,000 owners and one of 10,000 hosts. It has taken up to an hour or, once in a hundred times, up to a week. One in twenty fails.
func pastRun(random *rand.Rand, job uint64, ended time.Time) *pb.AccountingRecord {
	upTo := func(most time.Duration) time.Duration { return time.Duration(random.Int64N(int64(most))) }
	longest, verdict := time.Hour, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED}
	if random.IntN(100) == 0 {
		longest = 7 * 24 * time.Hour
	}
	if random.IntN(20) == 0 {
		verdict.ExitStatus = 1
	}
	took := upTo(longest)
	return &pb.AccountingRecord{
		Job: job, Name: fmt.Appendf(nil, "sample_%d", job/1000), Owner: fmt.Sprintf("user%04d", job/100%1000), Group: "users",
		Queue: "all.q", Host: fmt.Sprintf("node%05d", random.IntN(10_000)), Slots: 1, Verdict: verdict, Disposition: pb.Disposition_DISPOSITION_DONE,
		Submitted: timestamppb.New(ended.Add(-took - upTo(time.Hour))), Started: timestamppb.New(ended.Add(-took)), Ended: timestamppb.New(ended),
		Asked: []*pb.Resource{{Name: "h_rt", Value: fmt.Sprint(longest.Seconds())}, {Name: "h_vmem", Value: "4G"}},
		Usage: &pb.Usage{UserTime: durationpb.New(upTo(took + 1)), PeakMemoryBytes: random.Uint64N(4 << 30)},
	}
}

func unstoredSegments(l *ledger.Ledger) (count int) {
	for _, header := range must(l.Segments()).Headers() {
		if header == nil {
			count++
		}
	}
	return count
}
