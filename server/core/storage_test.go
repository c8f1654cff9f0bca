package core_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/core"
)

func (r *cluster) bound(params string) {
	r.apply(r.revise(pb.Kind_KIND_SETTINGS, config.Global, "qmaster_params", params))
}

// text is of about so many KiB, and differs from that of any other serial.
func text(serial, kib int) []byte {
	return fmt.Append(bytes.Repeat([]byte("#"), kib<<10), serial)
}

func (r *cluster) variables(content []byte) admission.Blob {
	environment := new(pb.Environment)
	for value := range slices.Chunk(content, 100<<10) {
		environment.Exported = append(environment.Exported, &pb.Variable{Name: fmt.Append(nil, "V", len(environment.Exported)), Value: value})
	}
	blob, err := admission.EnvironmentBlob(environment)
	r.must(err)
	return blob
}

func (r *cluster) submitScript(user *pb.User, script, variable []byte, holds ...pb.Hold) (uint64, error) {
	r.submits++
	blob, err := admission.ScriptBlob(script)
	r.must(err)
	response, err := r.Jobs.Submit(r.as(user), &pb.SubmitRequest{
		RequestId: binary.BigEndian.AppendUint64(make([]byte, 8), r.submits), Holds: holds,
		Spec: &pb.JobSpec{Name: []byte("job"), Command: &pb.Command{Kind: pb.Command_KIND_SCRIPT, Path: []byte("job.sh")}},
	}, admission.Inputs{Script: blob, Environment: r.variables(variable)}, admission.Verification{})
	r.Take()
	return response.GetJob(), err
}

// fill submits held jobs until one is refused, which must be for the given limit.
func (r *cluster) fill(limit string, script func(serial int) []byte) (accepted int) {
	r.t.Helper()
	for ; accepted < 10_000; accepted++ {
		if _, err := r.submitScript(alice, script(accepted), nil, pb.Hold_HOLD_USER); err != nil {
			r.wantLimit(err, limit)
			break
		}
	}
	r.must(r.Check())
	return accepted
}

func (r *cluster) wantLimit(err error, name string) {
	r.t.Helper()
	if wire.KindOf(err) != pb.Problem_KIND_LIMIT || !strings.Contains(err.Error(), name) {
		r.t.Fatalf("got %v, want a refusal that names %s", err, name)
	}
}

func (r *cluster) controlTasks(action pb.ControlRequest_Action, job uint64, tasks ...*pb.Range) error {
	_, err := r.Control.Jobs(r.as(alice), &pb.ControlRequest{
		Action: action, Holds: []pb.Hold{pb.Hold_HOLD_USER}, Selectors: []*pb.Selector{{Job: fmt.Append(nil, job), Tasks: tasks}},
	})
	r.commit()
	return err
}

func TestEachBoundStopsOneUserAlone(t *testing.T) {
	for _, c := range []struct {
		params, limit string
		kib, want     int
	}{
		{"MAX_USER_JOBS=5", config.MaxUserJobs, 1, 5},
		{"MAX_USER_BYTES=100K", config.MaxUserBytes, 10, 9},
		{"max_user_oversize=1M", config.MaxUserOversize, 356, 10},
		{"none", config.MaxUserOversize, 32 << 10, 8},
	} {
		r := newCluster(t)
		r.bound(c.params)
		if got := r.fill(c.limit, func(serial int) []byte { return text(serial, c.kib) }); got != c.want {
			t.Errorf("%s let %d jobs in, want %d", c.params, got, c.want)
		}
		_, err := r.submitScript(bob, text(0, c.kib), nil)
		r.must(err)
		r.must(r.controlTasks(pb.ControlRequest_ACTION_DELETE, 1))
		_, err = r.submitScript(alice, text(-1, c.kib), nil)
		r.must(err)
	}
}

func TestEqualScriptsCountOnce(t *testing.T) {
	r := newCluster(t)
	r.bound("MAX_USER_BYTES=200K MAX_USER_JOBS=1000")
	if got := r.fill(config.MaxUserJobs, func(int) []byte { return text(0, 100) }); got != 1000 {
		t.Errorf("%d jobs were let in", got)
	}
}

func TestTheDefaultsHaveRoomForALargePipeline(t *testing.T) {
	const jobs, sample = 100_000, 100
	r := newCluster(t)
	for serial := range sample {
		_, err := r.submitScript(alice, text(serial, 5), text(serial, 5), pb.Hold_HOLD_USER)
		r.must(err)
	}
	live, _ := r.State.Storage.Of(alice.Name)
	if most := r.State.Config().Settings.UserStorage; live.Oversize > 0 || live.Bytes*jobs/sample > most.Bytes*2/3 || most.Jobs < 1_500_000 {
		t.Errorf("%d jobs take %+v of %+v", sample, live, most)
	}
}

func TestALargeExportedEnvironmentIsNotOversize(t *testing.T) {
	r := newCluster(t)
	_, err := r.submitScript(alice, text(0, 5), text(0, 200), pb.Hold_HOLD_USER)
	r.must(err)
	if live, _ := r.State.Storage.Of(alice.Name); live.Oversize > 0 {
		t.Errorf("the job takes %+v", live)
	}
}

func TestAlteringCountsTooButAUserPastABoundLosesNothing(t *testing.T) {
	r := newCluster(t)
	job, err := r.submitScript(alice, text(0, 500), nil, pb.Hold_HOLD_USER)
	r.must(err)
	r.bound("MAX_USER_BYTES=1K MAX_USER_OVERSIZE=1K")
	alter := func(environment admission.Blob, arguments ...[]byte) error {
		spec := proto.CloneOf(r.State.Job(id.Job(job)).Spec())
		spec.Command.Arguments = arguments
		_, err := r.Jobs.Alter(r.as(alice), &pb.AlterRequest{Job: job, Revision: r.State.Job(id.Job(job)).Revision, Spec: spec}, admission.Inputs{Environment: environment})
		return err
	}
	r.wantLimit(alter(r.variables(text(1, 300))), config.MaxUserOversize)
	r.wantLimit(alter(admission.Blob{}, text(1, 100)), config.MaxUserOversize)
	r.must(alter(admission.Blob{}, []byte("--fast")))
	r.must(r.controlTasks(pb.ControlRequest_ACTION_RELEASE, job))
	r.exit(job, 0)
}

func TestFailedJobsMakeWayForTheirOwnersNewOnes(t *testing.T) {
	r := newCluster(t)
	r.bound("MAX_USER_OVERSIZE=1M")
	fail := func(user *pb.User, script []byte) uint64 {
		job, err := r.submitScript(user, script, nil)
		r.must(err)
		r.exit(job, 1)
		return job
	}
	small, others := fail(alice, text(0, 1)), fail(bob, text(0, 1000))
	var large []uint64
	for serial := range 4 {
		large = append(large, fail(alice, text(serial, 700)))
	}
	for job, want := range map[uint64]bool{small: true, others: true, large[0]: false, large[1]: false, large[2]: true, large[3]: true} {
		if known := r.State.Known(id.Job(job)) != nil; known != want {
			t.Errorf("job %d is remembered: %v", job, known)
		}
	}

	r.bound("MAX_USER_JOBS=1")
	r.submit(alice, &pb.JobSpec{})
	var failures core.Failures
	failures.Add(r.State.Known(id.Job(small)).LastRecord)
	_, err := r.Jobs.Retry(r.as(alice), &pb.RetryRequest{Job: small}, &failures, nil)
	r.wantLimit(err, config.MaxUserJobs)
}

func TestHolesInArraysCount(t *testing.T) {
	r := newCluster(t)
	r.bound("MAX_USER_OVERSIZE=3M")
	job := r.submit(alice, &pb.JobSpec{Tasks: []*pb.Range{{First: 1, Last: 1_000_000, Step: 1}}}, pb.Hold_HOLD_USER)
	everySecond := func(from uint32) *pb.Range { return &pb.Range{First: from, Last: from + 160_000, Step: 2} }
	r.must(r.controlTasks(pb.ControlRequest_ACTION_DELETE, job, everySecond(1)))
	r.wantLimit(r.controlTasks(pb.ControlRequest_ACTION_DELETE, job, everySecond(200_000)), config.MaxUserOversize)
	r.wantLimit(r.controlTasks(pb.ControlRequest_ACTION_RELEASE, job, everySecond(200_000)), config.MaxUserOversize)
	_, err := r.trySubmit(r.as(alice), &pb.JobSpec{Tasks: []*pb.Range{everySecond(1), {First: 2, Last: 2, Step: 1}}})
	r.wantLimit(err, config.MaxUserOversize)
	r.must(r.controlTasks(pb.ControlRequest_ACTION_DELETE, job))
	if live, remembered := r.State.Storage.Of(alice.Name); live != remembered || live.Bytes != 0 {
		t.Errorf("%+v and %+v are left", live, remembered)
	}
}

func TestReservationsCount(t *testing.T) {
	r := newCluster(t)
	r.bound("MAX_USER_OVERSIZE=150K")
	reserve := func(serial byte) error {
		_, err := r.Reservations.Reserve(r.as(root), &pb.ReserveRequest{
			RequestId: bytes.Repeat([]byte{serial}, 16), Duration: durationpb.New(time.Hour),
			Reservation: &pb.Reservation{Spec: &pb.JobSpec{}, Users: []string{string(text(0, 100))}},
		})
		return err
	}
	r.must(reserve(1))
	r.wantLimit(reserve(2), config.MaxUserOversize)
}

func TestAnArrayCannotFloodTheAccounting(t *testing.T) {
	r := newCluster(t)
	array := func(tasks uint32, kib int) error {
		_, err := r.trySubmit(r.as(alice), &pb.JobSpec{Account: string(text(0, kib)), Tasks: []*pb.Range{{First: 1, Last: tasks, Step: 1}}}, pb.Hold_HOLD_USER)
		return err
	}
	r.must(array(10_000_000, 3))
	r.must(array(10_000, 20))
	r.wantLimit(array(10_000, 500), config.MaxUserOversize)
}

func TestWhoeverHasTheMostEndedJobsLosesThemFirst(t *testing.T) {
	r := newCluster(t)
	failed := r.submit(bob, &pb.JobSpec{})
	r.exit(failed, 1)
	r.apply(r.revise(pb.Kind_KIND_SERVER, config.Global, "keep_completed", "300"))
	const remembered = 100_000
	for range remembered {
		_, err := r.trySubmit(r.as(alice), asking(""), pb.Hold_HOLD_USER)
		r.must(err)
		r.Take()
	}
	_, err := r.Control.Jobs(r.as(alice), &pb.ControlRequest{Action: pb.ControlRequest_ACTION_DELETE, Selectors: []*pb.Selector{{}}})
	r.must(err)
	r.Tick()
	if r.State.Remembered.Len() != remembered || r.State.Known(id.Job(failed)) == nil || r.State.Known(id.Job(failed+1)) != nil {
		t.Errorf("%d jobs are remembered, from %v on", r.State.Remembered.Len(), r.State.Remembered.Keys()[:2])
	}
}
