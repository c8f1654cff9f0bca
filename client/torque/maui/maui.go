// Package maui is the commands of Maui and Moab, the schedulers that ran beside Torque. They decide nothing: each shows what
// qstat, pbsnodes and gridiron why know in another layout, or sends the request that a Torque command would.
//
// Text follows Maui 3.3.1. Only Moab has XML, so that follows Moab.
package maui

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/client/reach"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/torque/objects"
	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Command is one of the commands.
type Command interface {
	Synopsis() cli.Synopsis
	// Run takes the arguments unparsed, and gives the exit status.
	Run(args []string) int
}

func all() []Command {
	return []Command{
		canceljob, checkjob, checknode, diagnose("diagnose"), diagnose("mdiag"), mjobctl, releasehold, releaseres,
		runjob, sethold, setres, showbf, showconfig, showq, showres, showstart, showstate,
	}
}

func Synopses() []cli.Synopsis { return render.Map(all(), Command.Synopsis) }

// Find returns the command of that name, or nil.
func Find(name string) Command {
	return render.Find(all(), func(c Command) bool { return c.Synopsis().Name == name })
}

// command declares a command whose settings are a T.
type command[T any] struct {
	name, operands string
	options        pbs.Options[T]
	hasXML         bool
	// partitionLetter is that of the option which names a partition, if there is one.
	partitionLetter byte
	// check refuses a command line that has parsed but makes no sense.
	check func(settings *T, operands []string) error
	body  func(settings *T, s *session, operands []string) error
}

// letters gives the options, with the one that sets the session's partition.
func (c command[T]) letters(s *session) pbs.Options[T] {
	if c.partitionLetter == 0 {
		return c.options
	}
	return append(slices.Clone(c.options), pbs.Text(c.partitionLetter, "PARTITION", "Only this partition.", func(_ *T, name string) {
		s.partition = render.If(name != "ALL", name)
	}))
}

func (c command[T]) Synopsis() cli.Synopsis {
	synopsis := c.letters(nil).Synopsis(c.name, c.operands)
	if c.hasXML {
		synopsis.Options = append(synopsis.Options, cli.Option{Name: "--xml", Help: "As Moab's XML. --format=xml is the same."})
	}
	synopsis.Options = append(synopsis.Options, cli.Option{Name: "--host=SERVER", Help: "The server, which must be this cluster's."})
	return synopsis
}

func (c command[T]) usage() string {
	usage := fmt.Sprintln("usage:", strings.TrimSpace(c.name+" [OPTION]... "+c.operands))
	for _, option := range c.Synopsis().Options {
		usage += fmt.Sprintf("  %-26s %s\n", option.Name+" "+option.Argument, option.Help)
	}
	return usage
}

func (c command[T]) Run(args []string) int {
	if slices.Equal(args, []string{"-h"}) || slices.Equal(args, []string{"-help"}) {
		args = []string{"--help"}
	}
	if text := pbs.Help(args, c.usage); text != "" {
		fmt.Print(text)
		return 0
	}
	s, settings := &session{Call: &remote.Call{Out: new(bufio.Writer)}, command: c.name}, new(T)
	operands, err := c.letters(s).Parse(settings, s.takeLongOptions(args, c.hasXML))
	if err == nil {
		err = c.check(settings, operands)
	}
	if err != nil {
		cli.Say(os.Stderr, "ERROR:    %v", err)
		fmt.Fprintln(os.Stderr, pbs.Hint(c.name, c.usage()))
		return 1
	}
	s.fail(remote.Run(os.Stdout, func(call *remote.Call) error {
		if err := s.connect(call); err != nil {
			return err
		}
		return c.body(settings, s, operands)
	}))
	return render.If(s.failure != nil, 1)
}

// needs is the check of a command that takes one operand or more.
func needs[T any](noun string) func(*T, []string) error {
	return func(_ *T, operands []string) error {
		return render.If(len(operands) == 0, errors.New("name "+noun))
	}
}

// atMost is the check of a command that takes no more than so many operands.
func atMost[T any](count int) func(*T, []string) error {
	return func(_ *T, operands []string) error {
		if len(operands) > count {
			return fmt.Errorf("unexpected argument '%s'", operands[count])
		}
		return nil
	}
}

// alwaysVerbose is the -v of a command that has nothing more to tell.
func alwaysVerbose[T any]() pbs.Options[T] {
	return pbs.Options[T]{pbs.Flag('v', "Show all that is known, which is always so.", func(*T) {})}
}

// session is one call of a command, and what it has fetched.
type session struct {
	*remote.Call
	command string
	xml     bool
	// server and partition are empty unless the command line names one.
	server, partition string
	// failure is the first error that has been reported.
	failure error

	// config has the caller, the resources, and those lines of maui.cfg that the commands show.
	config remote.Snapshot
	// snapshot is the status that was last fetched, and now is the server's clock at that moment.
	snapshot *pb.StatusResponse
	now      time.Time
	// cluster is nil until the nodes have been fetched.
	cluster *objects.Cluster
}

// takeLongOptions reads the options that the commands share, and returns the other words.
func (s *session) takeLongOptions(args []string, hasXML bool) (rest []string) {
	for _, word := range args {
		switch server, namesServer := strings.CutPrefix(word, "--host="); {
		case namesServer:
			s.server = server
		case hasXML && (word == "--xml" || strings.EqualFold(word, "--format=xml")):
			s.xml = true
		case word == "--noblock" || word == "--blocking":
			// These choose between Moab's cache and a wait for its next pass. Every answer here is both fresh and prompt.
		default:
			rest = append(rest, word)
		}
	}
	return rest
}

func (s *session) connect(call *remote.Call) (err error) {
	s.Call = call
	if s.config, err = remote.ReadConfig(s.Ctx, s.Cluster, pb.Kind_KIND_PARAMETERS, pb.Kind_KIND_NODE_POLICY, pb.Kind_KIND_RESOURCE); err != nil {
		return err
	} else if !pbs.IsServer(s.server, s.config.Head) {
		return fmt.Errorf("cannot send request to server %s: this cluster's server is %s", s.server, s.config.Head)
	}
	return s.checkPartition()
}

func (s *session) unauthorized() error {
	return fmt.Errorf("user '%s' is not authorized to execute command '%s'", s.config.Caller.User.Name, s.command)
}

func (s *session) fetch(request *pb.StatusRequest) (err error) {
	s.snapshot, err = s.Cluster.Status(s.Ctx, request)
	s.now = s.snapshot.GetNow().AsTime()
	return err
}

// say prints a line that may hold users' text.
func (s *session) say(format string, args ...any) { cli.Say(s.Out, format, args...) }

// skip prints empty lines. Tools count them.
func (s *session) skip(lines int) { s.Out.WriteString(strings.Repeat("\n", lines)) }

// fail reports an error after what has been printed so far, and makes the exit status 1. It ignores nil.
func (s *session) fail(err error) {
	if err == nil {
		return
	}
	s.Out.Flush()
	if reach.IsOutage(err) {
		cli.Say(os.Stderr, "ERROR:    cannot send request to server (server may not be running): %v", err)
	} else {
		if s.failure == nil {
			cli.Say(os.Stderr, "ERROR:    '%s' failed", s.command)
		}
		cli.Say(os.Stderr, "ERROR:  %s", describe(err))
	}
	s.failure = cmp.Or(s.failure, err)
}

func describe(err error) string {
	if refusal := wire.RefusalOf(err); refusal != nil {
		return cmp.Or(pbs.Reasons(refusal.Obstacles), refusal.Message)
	}
	return err.Error()
}
