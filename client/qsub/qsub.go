// Package qsub is the course of a submit, for both dialects' qsub and for qrsh, qlogin and qsh. Start reading at [Program.submit].
//
// A dialect, in client/sge/submit or client/torque/submit, supplies the options and the words.
package qsub

import (
	"context"
	"errors"
	"iter"
	"os"
	"syscall"
	"time"

	"golang.org/x/term"

	"gridiron/client/cli"
	"gridiron/client/reach"
	"gridiron/client/script"
	"gridiron/client/session"
	sge "gridiron/client/sge/submit"
	"gridiron/client/submission"
	torque "gridiron/client/torque/submit"
	"gridiron/policy/id"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// dialect is one call of a submitting command, in one system's language. It makes a job
// of a command line and a script. Its errors are worded for its own Exit.
type dialect interface {
	reporter
	// Parse fails for a command line that is not in this dialect. Otherwise it gives
	// the path of the script that the line names: "-" for standard input, and "" for none.
	Parse(args []string) (path string, err error)
	// ReadScript gives nil for a job without a script.
	ReadScript() (*script.File, error)
	HasDirectives(file *script.File) bool
	// Job lays the command line over the script's directives.
	Job(file *script.File) (*submission.Job, error)
	// Draft makes the job that a script asks for by itself, for the other dialect to adopt.
	Draft(file *script.File) (*submission.Job, error)
	// MayAdopt reports whether the options that have been read allow for a script of the other dialect.
	MayAdopt() bool
	// Adopt lays the command line over the other dialect's draft, or words why there is none.
	Adopt(draft *submission.Job, err error) (*submission.Job, error)
	// Seal adds the variables that this dialect's scripts expect, once all options are in.
	Seal(job *submission.Job) error
}

// reporter tells the user what becomes of the job. An error from any of its methods ends the command.
type reporter interface {
	// Context ends when the user interrupts the wait for a job.
	Context() context.Context
	Rejected(err error) error
	// Submitted is given no response after a dry run.
	Submitted(response *pb.SubmitResponse) error
	// Started and Detached are given the results of [session.Job.AwaitStart] and [session.Job.Attach].
	Started(job session.Job, host string, err error) error
	Detached(job session.Job, outcome session.Outcome) error
	// Ended goes through the results of [session.Job.Records].
	Ended(job session.Job, records iter.Seq2[*pb.AccountingRecord, error]) error
	// Exit prints an error, and gives the exit status.
	Exit(err error) int
}

// Program holds what only gridiron-commands links. The zero value is gridiron-qsub,
// which can do no more than submit, and hands any other call over.
type Program struct {
	Dial     session.Dial
	Describe sge.Describe
}

// Qsub submits a job in the cluster's dialect, or in the one that the user has set.
func (p Program) Qsub(args []string) int {
	first, second := sge.NewQsub(options.Qsub, p.Describe), new(torque.Qsub)
	order, err := submission.InDialect([2]dialect{first, second}, [2]dialect{second, first})
	if err != nil {
		cli.Say(os.Stderr, "qsub: %v", err)
		return 2
	}
	return p.submit(args, order[0], order[1])
}

// Msub submits a job as Moab does.
func (p Program) Msub(args []string) int {
	if len(args) == 1 && args[0] == "-help" { // it would be read as -h -e lp, and submit the standard input
		args = []string{"--help"}
	}
	return p.submit(args, &torque.Qsub{Moab: true}, nil)
}

// Qrsh runs a command or a shell as a job, joined to this program's streams.
func (p Program) Qrsh(args []string) int {
	return p.submit(args, sge.NewQsub(options.Qrsh, p.Describe), nil)
}

// Qlogin opens a login shell as a job.
func (p Program) Qlogin(args []string) int {
	return p.submit(args, sge.NewQsub(options.Qlogin, p.Describe), nil)
}

// submit goes from the command line to the job's end, and gives the exit status. The other dialect may be nil.
func (p Program) submit(args []string, own, other dialect) int {
	// Parse. The answer is in the dialect of the options, since whoever wrote them will read it.
	_, err := own.Parse(args)
	if _, help := errors.AsType[submission.Help](err); err != nil && !help && isWhollyFor(other, own, args) {
		own, other, err = other, own, nil
	}
	if err != nil {
		return own.Exit(err)
	}

	// Read the script. Its directives may be the other dialect's.
	job, author, err := readJob(own, other)
	if err != nil {
		return own.Exit(err)
	}

	// Connect, if there is more to do than submit. A hand-over starts the command afresh, so nothing before this may say or do anything twice.
	cluster, timeout, err := p.connect(job)
	if err != nil {
		return own.Exit(own.Rejected(err))
	}
	ctx := context.Background()
	if job.Waits() {
		ctx = own.Context()
	}

	// Verify and submit.
	var response *pb.SubmitResponse
	err = author.Seal(job)
	if err == nil {
		err = job.RunVerifiers()
	}
	if err == nil {
		err = job.ChooseDisplay()
	}
	if err == nil && !job.DryRun {
		response, err = reach.Submit(ctx, job.SubmitRequest, timeout)
	}
	if err != nil {
		return own.Exit(own.Rejected(err))
	}

	// Report.
	if err := own.Submitted(response); err != nil || !job.Waits() {
		return own.Exit(err)
	}

	// Wait, or attach.
	queued := session.Job{Cluster: cluster, ID: id.Job(response.Job), Display: job.Display}
	if job.SyncStart {
		if err := own.Started(queued, "", queued.AwaitFirstRun(ctx)); err != nil || !job.Sync {
			return own.Exit(err)
		}
	}
	if job.Spec.Session == nil {
		return own.Exit(own.Ended(queued, queued.Records(ctx)))
	}
	host, err := queued.AwaitStart(ctx)
	if err := own.Started(queued, host, err); err != nil {
		return own.Exit(err)
	}
	if job.Spec.Session.Xterm {
		return own.Exit(attachInBackground(queued))
	}
	return own.Exit(own.Detached(queued, queued.Attach(ctx, job.Spec.Session.Terminal != nil, job.NoInput)))
}

// readJob also gives the dialect that the script is written in.
func readJob(own, other dialect) (job *submission.Job, author dialect, _ error) {
	file, err := own.ReadScript()
	if err != nil {
		return nil, nil, err
	}
	if file != nil && other != nil && own.MayAdopt() && isWrittenFor(other, own, file) {
		job, err = own.Adopt(other.Draft(file))
		return job, other, err
	}
	job, err = own.Job(file)
	return job, own, err
}

// isWhollyFor reports whether both the command line and its script are in one dialect.
func isWhollyFor(d, rival dialect, args []string) bool {
	if d == nil {
		return false
	}
	path, err := d.Parse(args)
	// Nobody should have to type a script, or wait for a named pipe, in order to hear of a mistyped option.
	if err != nil || path == "" || path == "-" && term.IsTerminal(syscall.Stdin) {
		return false
	}
	if info, err := os.Stat(path); path != "-" && (err != nil || !info.Mode().IsRegular()) {
		return false
	}
	file, err := submission.Read(path)
	return err == nil && isWrittenFor(d, rival, file)
}

// isWrittenFor reports whether all of a script's directives are one dialect's. Directives after
// the first command do not count in that dialect's favour, since they may be text that the script writes.
func isWrittenFor(d, rival dialect, file *script.File) bool {
	return d.HasDirectives(file.Header()) && !rival.HasDirectives(file)
}

// connect gives no cluster if one exchange on the socket will do. The timeout is how long to wait for a cluster that is away.
func (p Program) connect(job *submission.Job) (_ session.Cluster, timeout time.Duration, err error) {
	timeout, err = reach.Timeout()
	if job.Timeout != nil {
		timeout = *job.Timeout
	}
	if err != nil || !job.Waits() && !job.DryRun && job.Server == "" {
		return nil, timeout, err
	}
	if p.Dial == nil {
		return nil, 0, handOver()
	}
	cluster, err := p.Dial()
	if err != nil {
		return nil, 0, err
	}
	cluster.SetPatience(timeout)
	return cluster, timeout, torque.CheckServer(cluster, job.Server)
}
